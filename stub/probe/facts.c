/* What a clause can ask about its firing. */
#include "stub/base/clock.h"
#include "stub/base/frames.h"
#include "stub/probe/probe.h"

KT_STUB_CODE;

/* A stop between the readings must not make it jump. */
uint64_t kt_probe_now(void)
{
	uint64_t stopped, now;

	do {
		stopped = KT_ACQUIRE64(kt_probing.stopped_ns);
		now = KT_LOAD64(kt_probing.stopped_at);
		now = now ? now : kt_port_time_ns();
	} while (stopped != KT_ACQUIRE64(kt_probing.stopped_ns));
	return now - stopped;
}

bool kt_call_argument(struct kt_vm *vm, unsigned index, uint64_t *words)
{
	const struct kt_hit *hit = &kt_cpu_of(vm)->hit;
	uintptr_t address = hit->more_args + (index - hit->arg_count) * sizeof(uintptr_t);

	*words = index < hit->arg_count ? hit->args[index] : 0;
	return index < hit->arg_count || !hit->more_args ||
	       kt_port_read(words, address, sizeof(uintptr_t)) == sizeof(uintptr_t) ||
	       kt_probe_fault(vm, KT_FAULT_ADDRESS, address);
}

static __attribute__((noinline)) bool learn_thread(struct kt_probe_cpu *cpu)
{
	struct kt_thread thread = { 0 };
	uintptr_t handle = kt_port_thread_self();

	if (handle)
		kt_port_thread_describe(handle, &thread);

	const char *name = *thread.task_name ? thread.task_name : thread.name;

	cpu->tid = thread.tid;
	cpu->pid = thread.pid;
	cpu->knows_thread =
		kt_blob_copy(cpu, name, kt_text_len(name, KT_THREAD_NAME_SIZE), &cpu->execname);
	return cpu->knows_thread;
}

static uint64_t fact(struct kt_probe_cpu *cpu, enum kt_probe_fact which)
{
	const struct kt_script_family *family = &kt_probing.families[cpu->probe->family];

	switch (which) {
	case KT_FACT_PROVIDER:
		return family->provider;
	case KT_FACT_MODULE:
		return family->module;
	case KT_FACT_FUNCTION:
		return cpu->probe->function;
	case KT_FACT_NAME:
		return family->name;
	case KT_FACT_ID:
		return cpu->probe->id;
	case KT_FACT_ENABLING:
		return cpu->enabling + 1;
	case KT_FACT_CPU:
		return cpu->number;
	case KT_FACT_TIME:
		/* As in DTrace, it is the same throughout a firing. */
		cpu->time = cpu->knows_time ? cpu->time : kt_probe_now();
		cpu->knows_time = true;
		return cpu->time;
	case KT_FACT_WALL_TIME:
		return kt_clock.boot_wall_ns ? kt_clock.boot_wall_ns + kt_port_time_ns() : 0;
	case KT_FACT_ERRNO:
		return family->kind == KT_PROBE_SYSCALL && family->is_return &&
				       (int64_t)*cpu->hit.args < 0
			       ? 0 - *cpu->hit.args
			       : 0;
	case KT_FACT_THREAD:
		return kt_port_thread_self();
	case KT_FACT_SELF:
		return cpu->tid ? cpu->tid : ~(uint64_t)cpu->number;
	case KT_FACT_TID:
		return cpu->tid;
	case KT_FACT_PID:
		return cpu->pid;
	default:
		return cpu->execname;
	}
}

bool kt_call_fact(struct kt_vm *vm, unsigned which, uint64_t *words)
{
	struct kt_probe_cpu *cpu = kt_cpu_of(vm);

	if (which >= KT_FACT_SELF && !cpu->knows_thread && !learn_thread(cpu))
		return false;
	*words = fact(cpu, which);
	return true;
}

static struct kt_stack stack_of(const struct kt_hit *hit, bool is_user)
{
	struct kt_regs regs = { 0 };
	struct kt_stack kernel, user;
	uint64_t known = hit->pc ? (uint64_t)1 << KT_ARCH_PC | (uint64_t)1 << KT_ARCH_FP : 0;

	*kt_reg(&regs, KT_ARCH_PC) = hit->pc;
	*kt_reg(&regs, KT_ARCH_FP) = hit->fp;
	kt_stacks_of(kt_port_thread_self(), hit->interrupted ? hit->interrupted : &regs,
		     hit->interrupted ? KT_REGS_ALL : known, &kernel, &user);
	return is_user ? user : kernel;
}

bool kt_call_stack(struct kt_vm *vm, unsigned is_user, uint64_t *words)
{
	struct kt_probe_cpu *cpu = kt_cpu_of(vm);
	size_t depth = *words < KT_PROBE_MAX_FRAMES ? (size_t)*words : KT_PROBE_MAX_FRAMES;
	uint64_t *pcs = kt_blob_room(cpu, depth * sizeof(*pcs));
	struct kt_stack stack = stack_of(&cpu->hit, is_user);
	bool cut;

	if (pcs)
		*words = kt_blob_keep(cpu, kt_stack_walk(&stack, pcs, depth, &cut) * sizeof(*pcs));
	return pcs;
}
