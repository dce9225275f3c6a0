#include "stub/gdb/target.h"
#include "stub/gdb/breakpoint.h"
#include "stub/gdb/resume.h"
#include "stub/stop/threads.h"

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
	kt_breakpoint_remove_all();
}

uint64_t kt_gdb_target_stopped(void)
{
	listed = selected = (struct kt_thread_walk){ 0 };
	kt_threads_next(&selected);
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

/* Where a register of `reg->size` bytes lies in its word. */
static uint8_t *reg_bytes(struct kt_regs *regs, const struct kt_remote_reg *reg)
{
	size_t skip = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof(uintptr_t) - reg->size : 0;

	return (uint8_t *)kt_reg(regs, (size_t)reg->slot) + skip;
}

static bool read_reg(void *context, const struct kt_remote_reg *reg, uint8_t *value)
{
	(void)context;
	if (reg->slot < 0 || !(selected.thread.known_regs >> reg->slot & 1))
		return false;
	__builtin_memcpy(value, reg_bytes(&selected.thread.regs, reg), reg->size);
	return true;
}

static bool write_reg(void *context, const struct kt_remote_reg *reg, const uint8_t *value)
{
	(void)context;
	/* The registers of a thread that is off the CPUs are a copy, so a write would be lost. */
	if (reg->slot < 0 || selected.cpu == KT_NO_CPU || selected.thread.known_regs != KT_REGS_ALL)
		return false;
	__builtin_memcpy(reg_bytes(&selected.thread.regs, reg), value, reg->size);
	*kt_stop_cpu(selected.cpu)->regs = selected.thread.regs;
	return true;
}

static size_t read_memory(void *context, uint64_t address, void *bytes, size_t len)
{
	(void)context;
	return kt_port_read(bytes, address, len);
}

/* To call a function gdb writes below the stack pointer, which is where a trap handler lives
 * unless it has a stack of its own. */
static bool overlaps_a_handler(uint64_t address, size_t len)
{
	const uintptr_t handler_size = 4096, own_size = 1024;

	for (unsigned cpu = 0; cpu < KT_MAX_CPUS; cpu++) {
		const struct kt_stopped_cpu *stopped = kt_stop_cpu(cpu);

		if (stopped && stopped->sp - (uintptr_t)stopped->regs < handler_size &&
		    address < stopped->sp && address + len > (uintptr_t)stopped->regs - own_size)
			return true;
	}
	return false;
}

static size_t write_memory(void *context, uint64_t address, const void *bytes, size_t len)
{
	(void)context;
	return overlaps_a_handler(address, len) ? 0 : kt_port_write(address, bytes, len);
}

static bool breakpoint(void *context, uint64_t address, unsigned kind, bool insert)
{
	(void)context;
	if (insert)
		return kt_port_can_break(address) && kt_breakpoint_add(address, kind);
	kt_breakpoint_remove(address);
	return true;
}

static bool plan(void *context, bool first, uint64_t id, bool step)
{
	if (first)
		kt_resume_clear_plan();
	if (id == KT_REMOTE_ALL_THREADS)
		return kt_resume_plan(KT_NO_CPU, id, step);
	if (!select_thread(context, id))
		return false;
	/* Only the kernel's scheduler can put a thread on a CPU. */
	return selected.cpu == KT_NO_CPU ? !step : kt_resume_plan(selected.cpu, id, step);
}

static bool resume(void *context)
{
	const struct kt_gdb_kernel *kernel = context;

	return kernel->dead || kt_resume_commit(kernel->while_held);
}

const struct kt_remote_ops kt_gdb_target = {
	.send = send,
	.reset = reset,
	.list_thread = list_thread,
	.select_thread = select_thread,
	.read_reg = read_reg,
	.write_reg = write_reg,
	.read = read_memory,
	.write = write_memory,
	.breakpoint = breakpoint,
	.plan = plan,
	.resume = resume,
};
