/* Corpses: what is kept of a user task that faulted. */
#include <kt/stackshot.h>

#include "panic/kcdata.h"
#include "stub/account/account.h"
#include "stub/base/format.h"
#include "stub/base/lock.h"
#include "stub/base/ring.h"

/* Enough for every item at its longest. */
#define MAX_WORDS (KT_ARCH_SAVES_STACKS ? 192 + KT_SAVED_STACK_SIZE / 8 : 224)

_Static_assert(KT_FAULT_TOP_SIZE == KT_STACK_TOP_SIZE, "a fault has the top of its stack");

static struct kt_corpses {
	struct kt_ring ring;
	atomic_uint lock;
	uint64_t draft[MAX_WORDS];
} kt_corpses;

static const struct kt_layout rows[] = {
	KT_LAYOUT_STRUCTURE(kt_corpses),
	KT_LAYOUT_MEMBER(kt_corpses, ring, "kt_ring"),
};

static struct kt_layouts layouts = KT_LAYOUTS(kt_corpses, rows);

int kt_corpses_init(void *buffer, size_t size)
{
	if (size < KT_CORPSES_MIN_SIZE || !kt_ring_init(&kt_corpses.ring, buffer, size))
		return KT_EINVAL;
	kt_layouts_publish(&layouts);
	kt_buffer_publish(buffer, size);
	return 0;
}

static void put_thread(struct kt_kcdata *out, uintptr_t handle, uint64_t now)
{
	char name[2 * KT_THREAD_NAME_SIZE] = { 0 };
	struct kt_thread thread = { 0 };
	struct kt_usage usage = { 0 };

	kt_port_thread_describe(handle, &thread);
	kt_kcdata_put(out, KT_KCDATA_PID, &thread.pid, sizeof(thread.pid));
	kt_kcdata_put(out, KT_KCDATA_CRASHED_TID, &(uint64_t){ thread.tid }, 8);
	__builtin_memcpy(name, *thread.task_name ? thread.task_name : thread.name,
			 KT_THREAD_NAME_SIZE);
	kt_kcdata_put(out, KT_KCDATA_TASK_NAME, name, KT_THREAD_NAME_SIZE + 1);
	__builtin_memcpy(name, thread.name, KT_THREAD_NAME_SIZE);
	kt_kcdata_put(out, KT_KCDATA_THREAD_NAME, name, sizeof(name));
	if (thread.account)
		kt_kcdata_usage(out, &usage, kt_account_peek(thread.account, now, &usage));
}

static void put_regs(struct kt_kcdata *out, const struct kt_regs *regs)
{
	uint64_t values[KT_ARCH_SLOTS];

	for (size_t slot = 0; slot < KT_ARCH_SLOTS; slot++)
		values[slot] = ((const uintptr_t *)regs)[slot];
	kt_kcdata_put(out, KT_KCDATA_REGS, values, sizeof(values));
}

int kt_corpse(const struct kt_regs *regs, const char *format, ...)
{
	struct kt_kcdata out = { (uint8_t *)kt_corpses.draft, 0, sizeof(kt_corpses.draft), false };
	struct {
		uint8_t top[KT_FAULT_TOP_SIZE];
		char reason[KT_FAULT_REASON_SIZE];
	} fault = { 0 };
	va_list args;

	if (!kt_corpses.ring.count)
		return KT_ENODEV;

	/* The thread could move between the port's finding its CPU and its finding the thread. */
	uintptr_t interrupts = kt_arch_mask_interrupts();
	struct kt_stack stack = kt_stack_at(regs, KT_REGS_ALL);
	uint64_t now = kt_port_time_ns();
	uint32_t cpu = kt_port_cpu(), flags = 0;

	stack.is_user = true;
	stack.thread = kt_port_thread_self();
	kt_arch_restore_interrupts(interrupts);
	va_start(args, format);
	kt_vformat(fault.reason, sizeof(fault.reason), format, args);
	va_end(args);
	if (kt_stack_top(&stack, fault.top))
		flags |= KT_PLACE_HAS_TOP;

	kt_lock(&kt_corpses.lock);
	kt_kcdata_begin(&out, KT_KCDATA_CORPSE, now);
	if (stack.thread)
		put_thread(&out, stack.thread, now);
	kt_kcdata_put(&out, KT_KCDATA_FAULT, &fault, sizeof(fault));
	put_regs(&out, regs);
	if (kt_kcdata_stack(&out, &stack))
		flags |= KT_PLACE_USER_STACK_CUT;
	kt_kcdata_place(&out, cpu, flags);
	kt_kcdata_mark(&out, KT_KCDATA_END, 0);
	kt_ring_write(&kt_corpses.ring, KT_SHARED, kt_corpses.draft, out.len / 8);
	kt_unlock(&kt_corpses.lock);
	return 0;
}
