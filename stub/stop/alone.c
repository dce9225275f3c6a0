/* Stopping a world of one CPU. */
#include "remote/code.h"
#include "stub/stop/debugger.h"
#include "stub/stop/stop.h"

#if KT_MAX_CPUS == 1

KT_STUB_CODE;

struct kt_stopped_cpu kt_stopped_alone;

static volatile bool has_entered, is_stopped;
static uintptr_t masks;

#if KT_IS_SMALL
void *kt_stop_stack_top;
#else
static _Alignas(16) char stack[KT_STOP_STACK_SIZE];
#define kt_stop_stack_top (stack + sizeof(stack))
#endif

void kt_stop_show(struct kt_regs *regs, uint64_t known_regs)
{
	kt_stopped_alone =
		(struct kt_stopped_cpu){ regs, known_regs, 0, *kt_reg(regs, KT_ARCH_SP) };
	kt_stopped_alone.thread = kt_port_thread_self();
}

/* Whatever interrupts this has left again before it goes on, so it needs no atomics. */
bool kt_stop_enter(struct kt_regs *regs, uint64_t known_regs)
{
	if (has_entered)
		return false;

	uintptr_t saved = kt_arch_mask_the_rest();

	has_entered = true;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	masks = saved;
	kt_debugger_arm_cpu(false);
	kt_stop_show(regs, known_regs);
	return true;
}

bool kt_stop_has_entered(void)
{
	return has_entered;
}

void kt_stop_leave(void)
{
	uintptr_t saved = masks;

	kt_debugger_arm_cpu(true);
	kt_arch_sync_code();
	has_entered = false;
	kt_arch_unmask_the_rest(saved);
}

struct job {
	void (*run)(void *);
	void *arg;
};

static void run_stopped(void *arg)
{
	const struct job *job = arg;

	kt_debugger_arm_memory(false);
	job->run(job->arg);
	kt_debugger_arm_memory(true);
}

bool kt_stop_world(void (*run)(void *), void *arg)
{
	uintptr_t unused;

	is_stopped = true;
	kt_arch_call(run_stopped, &(struct job){ run, arg }, kt_stop_stack_top, &unused);
	is_stopped = false;
	return true;
}

bool kt_stop_is_mine(void)
{
	return is_stopped;
}

#endif
