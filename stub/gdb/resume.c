#include "stub/gdb/resume.h"

#include <stdatomic.h>

enum action {
	HOLD,
	RUN,
	STEP,
	LONG_STEP,
};

static struct {
	uint8_t actions[KT_MAX_CPUS];
	uint64_t long_step_tid;
} plan;

static struct step {
	struct kt_arch_step arch;
	uint8_t outcome; /* what its debug trap will mean; KT_STEP_NOT_OURS if none is due */
} steps[KT_MAX_CPUS];

static struct {
	atomic_uint under_way;
	uintptr_t thread;
	uint64_t lone_tid;
	atomic_uint abandoned; /* how many have their debug trap still to come */
} long_step;

void kt_resume_clear_plan(void)
{
	__builtin_memset(&plan, 0, sizeof(plan));
}

bool kt_resume_plan(uint32_t cpu, uint64_t tid, bool step)
{
	enum action action = step ? STEP : RUN;

	/* Only a trap's registers are loaded again, and only one step at a time can be undone. */
	if (step && (cpu == KT_NO_CPU || !kt_stop_cpu(cpu) ||
		     kt_stop_cpu(cpu)->known_regs != KT_REGS_ALL || steps[cpu].outcome))
		return false;
	if (step && plan.actions[cpu] == HOLD && kt_arch_step_is_long(kt_stop_cpu(cpu)->regs)) {
		if (plan.long_step_tid)
			return false;
		plan.long_step_tid = tid;
		action = LONG_STEP;
	}
	for (unsigned i = 0; i < KT_MAX_CPUS; i++)
		if ((cpu == i || cpu == KT_NO_CPU) && plan.actions[i] == HOLD)
			plan.actions[i] = action;
	return true;
}

static void commit(unsigned cpu, void (*while_held)(void))
{
	const struct kt_stopped_cpu *stopped = kt_stop_cpu(cpu);

	if (plan.actions[cpu] == STEP) {
		steps[cpu].outcome = KT_STEP_DONE;
		kt_arch_step_begin(stopped->regs, &steps[cpu].arch);
	} else if (plan.actions[cpu] == LONG_STEP) {
		long_step.thread = stopped->thread;
		long_step.under_way = true;
		kt_arch_set_step_trap(stopped->regs, true);
	} else if (plan.actions[cpu] == HOLD && plan.long_step_tid) {
		long_step.lone_tid = plan.long_step_tid;
	} else if (plan.actions[cpu] == HOLD) {
		kt_stop_hold(cpu, while_held);
	}
}

bool kt_resume_commit(void (*while_held)(void))
{
	bool any = false;

	for (unsigned cpu = 0; cpu < KT_MAX_CPUS; cpu++)
		any |= plan.actions[cpu] != HOLD;
	for (unsigned cpu = 0; any && cpu < KT_MAX_CPUS; cpu++)
		commit(cpu, while_held);
	return any;
}

uint64_t kt_resume_lone_tid(void)
{
	return long_step.lone_tid;
}

void kt_resume_cancel_steps(void)
{
	for (unsigned cpu = 0; cpu < KT_MAX_CPUS; cpu++) {
		const struct kt_stopped_cpu *stopped = kt_stop_cpu(cpu);
		struct step *step = &steps[cpu];

		/* A CPU caught on its way into or out of a trap has its debug trap still to come.
		 */
		if (step->outcome)
			step->outcome = stopped && kt_arch_step_cancel(stopped->regs, &step->arch)
						? KT_STEP_NOT_OURS
						: KT_STEP_CANCELLED;
	}
	long_step.abandoned += atomic_exchange(&long_step.under_way, false);
	long_step.lone_tid = 0;
}

enum kt_step_end kt_resume_end_step(struct kt_regs *regs)
{
	struct step *step = &steps[kt_port_cpu()];
	enum kt_step_end outcome = step->outcome;

	if (outcome) {
		kt_arch_step_end(regs, &step->arch);
		step->outcome = KT_STEP_NOT_OURS;
	} else if (long_step.thread == kt_port_thread_self() &&
		   atomic_exchange(&long_step.under_way, false)) {
		kt_arch_set_step_trap(regs, false);
		outcome = KT_STEP_DONE;
	} else if (long_step.abandoned && kt_arch_set_step_trap(regs, false)) {
		long_step.abandoned--;
		outcome = KT_STEP_CANCELLED;
	}
	return outcome;
}
