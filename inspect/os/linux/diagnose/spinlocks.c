/* Which spinlock a CPU spins on. */
#include <string.h>

#include "inspect/arch/code.h"
#include "inspect/debug/code/usage.h"
#include "inspect/os/linux/diagnose/sleeper.h"

#define SPINLOCK_MAGIC 0xdead4ead

/* A qspinlock's word, in kernels for fewer than 16,384 CPUs. */
enum {
	LOCKED = 0x1,
	PARAVIRT_SLOW = 0x2,
	PENDING = 0x100,
	TAIL_SHIFT = 16,
	TAIL_CPU_SHIFT = 18,
};

/* Under a hypervisor that offers no help, waiters leave no mark in the lock. */
static bool spins_unqueued(struct kti_query *q)
{
	return kti_program_symbol(q->program, "virt_spin_lock_key") &&
	       kti_read(q, kti_global(q, "virt_spin_lock_key", "struct static_key"),
			"enabled.counter");
}

static bool is_contended(const struct kti_wait_search *search, uint64_t word)
{
	uint64_t low = word % (1 << TAIL_SHIFT);

	if ((low & ~(uint64_t)(PARAVIRT_SLOW | PENDING)) != LOCKED)
		return false;
	return word == low ? word != LOCKED
			   : kti_recall(search, "spinning", word >> TAIL_CPU_SHIFT) != 0;
}

/* The slow path's first argument, if its code proves that. Otherwise 0. */
static uint64_t lock_at_entry(struct kti_query *q, const struct kti_frame *frame)
{
	const struct kti_arch *arch = q->program->arch;
	struct kti_entry_regs entry = kti_entry_regs_of(frame->activation, q->arena);

	if (!entry.function || entry.size[arch->isa->argument_regs[0]] < arch->word_size)
		return 0;
	return entry.value[arch->isa->argument_regs[0]];
}

/* The one register that points to something that looks like a lock with waiters, or 0. */
static uint64_t lock_in_registers(struct kti_query *q, const struct kti_wait_search *search,
				  const struct kti_regs *regs)
{
	struct kti_object lock = kti_struct_at(q, "qspinlock", 0);
	bool is_unqueued = spins_unqueued(q);
	uint64_t found = 0;

	for (unsigned i = 0; regs && i < q->program->arch->reg_count && !q->error; i++) {
		lock.address = kti_regs_has(regs, i) ? regs->value[i] : 0;
		if (!lock.address || lock.address % sizeof(uint32_t) || lock.address == found)
			continue;

		uint64_t word = (uint32_t)kti_read(q, lock, "val.counter");

		if (!kti_worked(q) || !(is_unqueued ? word == LOCKED : is_contended(search, word)))
			continue;
		if (found)
			return 0;
		found = lock.address;
	}
	return found;
}

/* Only a kernel with CONFIG_DEBUG_SPINLOCK records it. */
static uint64_t recorded_holder(struct kti_query *q, const struct kti_wait_search *search,
				uint64_t address)
{
	struct kti_object lock = kti_struct_at(q, "raw_spinlock", address);

	if (!kti_has(lock, "owner_cpu") || kti_read(q, lock, "magic") != SPINLOCK_MAGIC)
		return 0;

	const struct kti_thread *holder =
		kti_map_get(&search->threads, NULL, kti_read(q, lock, "owner"));

	return holder && holder->on_cpu && (uint64_t)holder->cpu == kti_read(q, lock, "owner_cpu")
		       ? (uint64_t)holder->tid
		       : 0;
}

void kti_linux_explain_spinlock(struct kti_query *q, struct kti_wait_search *search,
				struct kti_thread *thread, const struct kti_frame *frame)
{
	bool is_rwlock = !strstr(frame->function, "spin_lock");

	thread->waits_for = lock_at_entry(q, frame);
	if (is_rwlock) {
		thread->wait.detail = strstr(frame->function, "write") ? "an rwlock, to write"
								       : "an rwlock, to read";
		return;
	}
	/* A paravirtual CPU halts in a callee, which has left these registers alone or saved them.
	 */
	if (!thread->waits_for)
		thread->waits_for = lock_in_registers(
			q, search, frame->regs ? frame->regs : frame->activation->proved);
	if (thread->waits_for)
		thread->owner = recorded_holder(q, search, thread->waits_for);
}
