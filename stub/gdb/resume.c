#include "stub/gdb/resume.h"

enum action {
	HOLD,
	RUN,
	STEP,
};

static uint8_t plan[KT_MAX_CPUS];

static struct step {
	struct kt_arch_step arch;
	uintptr_t thread;
	uint8_t outcome; /* what its debug trap will mean; KT_STEP_NOT_OURS if none is due */
} steps[KT_MAX_CPUS];

void kt_resume_clear_plan(void)
{
	__builtin_memset(plan, HOLD, sizeof(plan));
}

bool kt_resume_plan(uint32_t cpu, bool step)
{
	/* Only a trap's registers are loaded again, and only one step at a time can be undone. */
	if (step && (cpu == KT_NO_CPU || !kt_stop_cpu(cpu) ||
		     kt_stop_cpu(cpu)->known_regs != KT_REGS_ALL || steps[cpu].outcome))
		return false;
	for (unsigned i = 0; i < KT_MAX_CPUS; i++)
		if ((cpu == i || cpu == KT_NO_CPU) && plan[i] == HOLD)
			plan[i] = step ? STEP : RUN;
	return true;
}

bool kt_resume_commit(void)
{
	bool any = false;

	for (unsigned cpu = 0; cpu < KT_MAX_CPUS; cpu++)
		any |= plan[cpu] != HOLD;
	for (unsigned cpu = 0; any && cpu < KT_MAX_CPUS; cpu++) {
		if (plan[cpu] == HOLD) {
			kt_stop_hold(cpu);
		} else if (plan[cpu] == STEP) {
			steps[cpu].thread = kt_stop_cpu(cpu)->thread;
			steps[cpu].outcome = KT_STEP_DONE;
			kt_arch_step_begin(kt_stop_cpu(cpu)->regs, &steps[cpu].arch);
		}
	}
	return any;
}

bool kt_resume_holds_me(void)
{
	return plan[kt_port_cpu()] == HOLD;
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
}

enum kt_step_end kt_resume_end_step(struct kt_regs *regs)
{
	struct step *step = &steps[kt_port_cpu()];
	uintptr_t thread = kt_port_thread_self();

	/* A step over a system call can sleep, and end on another CPU. */
	for (unsigned cpu = 0; !step->outcome && thread && cpu < KT_MAX_CPUS; cpu++)
		if (steps[cpu].thread == thread)
			step = &steps[cpu];

	enum kt_step_end outcome = step->outcome;

	if (outcome)
		kt_arch_step_end(regs, &step->arch);
	step->outcome = KT_STEP_NOT_OURS;
	return outcome;
}
