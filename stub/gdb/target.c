#include "remote/code.h"
#include "stub/gdb/breakpoint.h"
#include "stub/gdb/gdb.h"
#include "stub/gdb/resume.h"
#include "stub/stop/threads.h"

KT_STUB_CODE;

static struct kt_thread_walk listed, selected;

static void send(void *context, const char *bytes, size_t len)
{
	(void)context;
	while (len--)
		kt_port_gdb_putc((uint8_t)*bytes++);
}

static void reset(void *context)
{
	(void)context;
	if (kt_gdb.lease)
		kt_gdb.lease->end();
	kt_resume_clear_plan();
	kt_breakpoint_remove(KT_FOR_GDB, KT_ANYWHERE);
	if (kt_gdb.hardware)
		kt_gdb.hardware->reset();
}

uint64_t kt_gdb_target_stopped(void)
{
	selected = (struct kt_thread_walk){ 0 };
	kt_threads_next(&selected);
	listed.left = 0; /* It may lead to a thread that has gone since. */
	return selected.thread.tid;
}

static bool list_thread(void *context, bool first, struct kt_remote_thread *thread)
{
	static char name[KT_THREAD_NAME_SIZE + 1];

	(void)context;
	if (first)
		listed = (struct kt_thread_walk){ 0 };
	if (!kt_threads_next(&listed))
		return false;
	__builtin_memcpy(name, listed.thread.name, KT_THREAD_NAME_SIZE);
	*thread = (struct kt_remote_thread){
		.id = listed.thread.tid,
		.name = name,
		.state = listed.flags & KT_THREAD_IS_SILENT
				 ? "not answering"
				 : kt_thread_state_name(listed.thread.state),
		.cpu = listed.cpu == KT_NO_CPU ? -1 : (int)listed.cpu,
	};
	return true;
}

static bool select_thread(void *context, uint64_t id)
{
	(void)context;
	if (id && selected.thread.tid == id)
		return true;
	selected = (struct kt_thread_walk){ 0 };
	while (kt_threads_next(&selected))
		if (selected.thread.tid == id)
			return true;
	selected.thread.tid = 0;
	return false;
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a register's low bytes come first");

static uint8_t *bank_of(const struct kt_remote_reg *reg, bool write)
{
	if (reg->bank == KT_REMOTE_FLOAT && selected.handle)
		return (uint8_t *)kt_port_float_regs(selected.handle);
	if (reg->bank != KT_REMOTE_GENERAL ||
	    !(selected.thread.known_regs >> reg->offset / sizeof(uintptr_t) & 1))
		return NULL;
	if (selected.cpu != KT_NO_CPU && selected.thread.known_regs == KT_REGS_ALL)
		return (uint8_t *)kt_stop_cpu(selected.cpu)->regs;
	/* These are a copy, so a write would be lost. */
	return write ? NULL : (uint8_t *)&selected.thread.regs;
}

static bool copy_reg(void *context, const struct kt_remote_reg *reg, uint8_t *value, bool write)
{
	(void)context;
	/* A client that writes all registers writes this too. */
	if (reg->bank == KT_REMOTE_SIGNATURE_MASK) {
		uint64_t mask = kt_kernel_signature_mask();

		if (!write)
			__builtin_memcpy(value, &mask, sizeof(mask));
		return !__builtin_memcmp(value, &mask, sizeof(mask));
	}

	uint8_t *bank = bank_of(reg, write);

	if (bank)
		__builtin_memcpy(write ? bank + reg->offset : value,
				 write ? value : bank + reg->offset, reg->kept);
	return bank;
}

static size_t read_memory(void *context, uint64_t address, void *bytes, size_t len)
{
	(void)context;
	return kt_port_read(bytes, address, len);
}

static size_t write_memory(void *context, uint64_t address, const void *bytes, size_t len)
{
	(void)context;
	for (unsigned cpu = 0; cpu < KT_MAX_CPUS; cpu++)
		if (kt_stop_cpu(cpu) && kt_holds_handler(kt_stop_cpu(cpu), address, len))
			return 0;
	return kt_port_write(address, bytes, len);
}

static bool breakpoint(void *context, uint64_t address, unsigned kind, bool insert)
{
	(void)context;
	if (insert)
		return kt_breakpoint_add(KT_FOR_GDB, address, kind);
	kt_breakpoint_remove(KT_FOR_GDB, address);
	return true;
}

static bool plan(void *context, bool first, const struct kt_remote_action *action)
{
	if (first)
		kt_resume_clear_plan();
	if (kt_gdb.dead)
		return true;
	if (action->thread == KT_REMOTE_ALL_THREADS)
		return kt_resume_plan(KT_NO_CPU, action);
	/* Only the kernel's scheduler can put a thread on a CPU. */
	if (select_thread(context, action->thread) &&
	    (selected.cpu == KT_NO_CPU ? !action->step : kt_resume_plan(selected.cpu, action)))
		return true;
	kt_resume_clear_plan();
	return false;
}

static bool resume(void *context)
{
	(void)context;
	return kt_gdb.dead || kt_resume_commit(kt_gdb_listen);
}

const struct kt_remote_ops kt_gdb_target = {
	.send = send,
	.reset = reset,
	.list_thread = list_thread,
	.select_thread = select_thread,
	.copy_reg = copy_reg,
	.read = read_memory,
	.write = write_memory,
	.breakpoint = breakpoint,
	.plan = plan,
	.resume = resume,
};
