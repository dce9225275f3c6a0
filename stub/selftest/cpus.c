/* Checks of stopping the other CPUs, and of the list of threads. */
#include "stub/base/deadline.h"
#include "stub/selftest/selftest.h"
#include "stub/stop/threads.h"

/* An IPI that is never acknowledged stops a CPU once, so there are several rounds. */
#define ROUNDS 3
#define PAUSE_NS (20 * KT_MILLISECOND)

static struct roll_call {
	unsigned round, online, silent, first_silent;
} roll;

static void call_roll(void *arg)
{
	(void)arg;
	roll = (struct roll_call){ .round = roll.round + 1 };
	for (unsigned cpu = 0; cpu < KT_MAX_CPUS; cpu++) {
		roll.online += kt_stop_is_online(cpu);
		if (kt_stop_is_online(cpu) && !kt_stop_cpu(cpu) && !roll.silent++)
			roll.first_silent = cpu;
	}
}

void kt_prepare_stops(void)
{
	/* In the pause each CPU leaves libkt, so that only a new IPI can bring it back. */
	for (roll = (struct roll_call){ 0 }; roll.round < ROUNDS && !roll.silent;) {
		kt_selftest_stopped(call_roll, NULL);
		kt_selftest_wait(NULL, PAUSE_NS);
	}
}

static void ask_online(void *is_online)
{
	for (unsigned cpu = 0; cpu < KT_MAX_CPUS; cpu++)
		if (kt_port_cpu_online(cpu) && cpu == kt_port_cpu())
			*(bool *)is_online = true;
}

enum kt_verdict kt_check_stops(void)
{
	bool is_online = false;

	if (!kt_stop_try(ask_online, &is_online))
		return kt_verdict(KT_FAILED, "kt_port_cpu_online faulted. It is asked about every "
					     "number below KT_MAX_CPUS");
	if (!is_online)
		return kt_verdict(KT_FAILED,
				  "kt_port_cpu_online denies CPU %u, which is running this",
				  kt_port_cpu());
	if (roll.silent)
		return kt_verdict(
			KT_FAILED, "CPU %u did not stop (%u of %u did not). %s", roll.first_silent,
			roll.silent, roll.online,
			roll.round > 1 ? "It stopped before, so look at whether the handler "
					 "acknowledges the IPI"
				       : "Look at kt_port_cpu_interrupt, at whether its "
					 "handler passes KT_TRAP_STOP, and at kt_port_cpu_online");
	if (roll.online == 1)
		return kt_verdict(KT_NOT_TRIED, "kt_port_cpu_online knows of no other CPU");
	return kt_verdict(KT_PASSED, "%u CPUs stopped %u times", roll.online, roll.round);
}

static bool is_listed(uintptr_t thread)
{
	uintptr_t handle = 0;

	while ((handle = kt_port_thread_next(handle)) && handle != thread)
		;
	return handle;
}

static bool is_readable(struct kt_regs *regs, size_t slot)
{
	uint8_t byte;

	/* A new thread's stack pointer may be just past its stack. */
	return kt_port_read(&byte, *kt_reg(regs, slot), 1) ||
	       kt_port_read(&byte, *kt_reg(regs, slot) - 1, 1);
}

enum kt_verdict kt_check_threads(void)
{
	const uint64_t needed = (uint64_t)1 << KT_ARCH_PC | (uint64_t)1 << KT_ARCH_SP;
	struct kt_thread_walk walk = { 0 };
	uint32_t own_tid = 0, count = 0;

	if (!kt_port_thread_self() && !kt_port_thread_next(0))
		return kt_verdict(KT_NOT_TRIED, "the port has no threads");
	while (kt_threads_next(&walk)) {
		struct kt_thread *thread = &walk.thread;

		if (!count++)
			own_tid = thread->tid;
		else if (thread->tid == own_tid)
			return kt_verdict(KT_FAILED,
					  "two threads have the tid %u. Look at "
					  "kt_port_thread_describe and kt_port_thread_self",
					  own_tid);
		if (walk.cpu == KT_NO_CPU && thread->known_regs &&
		    ((thread->known_regs & needed) != needed ||
		     !is_readable(&thread->regs, KT_ARCH_PC) ||
		     !is_readable(&thread->regs, KT_ARCH_SP)))
			return kt_verdict(
				KT_FAILED,
				"thread %u would resume at %#zx with its stack at %#zx, which "
				"cannot be. Look at the registers in kt_port_thread_describe",
				thread->tid, *kt_reg(&thread->regs, KT_ARCH_PC),
				*kt_reg(&thread->regs, KT_ARCH_SP));
	}
	if (walk.damaged)
		return kt_verdict(KT_FAILED,
				  "the list faults, has a cycle, or has a tid of 0 or above "
				  "KT_TID_MAX. kt_port_thread_next must return 0 after the "
				  "last thread. Look at kt_port_thread_describe too");
	if (kt_port_thread_self() && !is_listed(kt_port_thread_self()))
		return kt_verdict(KT_FAILED,
				  "kt_port_thread_next never yields kt_port_thread_self's thread");
	return kt_verdict(KT_PASSED, "there are %u", count);
}
