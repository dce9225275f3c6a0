#include "stub/gdb/step.h"

#include "remote/code.h"
#include "stub/gdb/breakpoint.h"

KT_STUB_CODE;

/* How many instructions a sequence whose store has failed may take to come back to its load. */
#define RETRY_STEPS 48

/* A long step is its thread's and not its CPU's, and there is one at a time. */
static struct step {
	unsigned purpose, way;
	uintptr_t next, thread;
	struct kt_step_range range;
	struct kt_arch_step arch;
	bool must_disarm;

	/* The steps through an exclusive sequence count as one, which began at `origin`. */
	bool goes_on;
	uint8_t retry_steps;
	uintptr_t origin;
} steps[KT_MAX_CPUS], long_step;

static bool plant(unsigned cpu, const struct kt_step_plan *plan)
{
	return plan->way == KT_STEP_BY_TRAP ||
	       kt_breakpoint_add(plan->way == KT_STEP_LONG ? KT_FOR_LONG_STEP : KT_FOR_CPU + cpu,
				 plan->next, 0);
}

void kt_step_sweep(unsigned cpu)
{
	if (!steps[cpu].purpose)
		kt_breakpoint_remove(KT_FOR_CPU + cpu, KT_ANYWHERE);
	if (!long_step.purpose)
		kt_breakpoint_remove(KT_FOR_LONG_STEP, KT_ANYWHERE);
}

/* A stop within a sequence has ended its reservation. The thread is then followed through the
 * failed store and its next try. */
static void begin_afresh(struct step *step, uintptr_t pc)
{
	step->origin = pc;
	step->arch.reserved_at = 0;
	step->retry_steps = kt_arch_is_in_exclusive(pc) ? RETRY_STEPS : 0;
}

enum kt_step_way kt_step_begin(unsigned cpu, enum kt_step_purpose purpose,
			       const struct kt_step_range *range, bool resume_first)
{
	const struct kt_stopped_cpu *stopped = kt_stop_cpu(cpu);
	struct step *step = &steps[cpu];

	/* Only a trap's registers are loaded again, and only one step at a time can be undone. */
	if (!stopped || stopped->known_regs != KT_REGS_ALL || step->purpose ||
	    kt_is_stub_code(*kt_reg(stopped->regs, KT_ARCH_PC)))
		return KT_STEP_NONE;

	struct kt_step_plan plan = kt_arch_plan_step(stopped->regs);

	if (!step->goes_on)
		begin_afresh(step, *kt_reg(stopped->regs, KT_ARCH_PC));
	step->goes_on = false;
	if (resume_first)
		plan = (struct kt_step_plan){ KT_STEP_LONG, *kt_reg(stopped->regs, KT_ARCH_PC), 0 };
	if (plan.instead && !kt_can_break(plan.next))
		plan = (struct kt_step_plan){ KT_STEP_LONG, plan.instead, 0 };
	kt_step_sweep(cpu);
	if (plan.way == KT_STEP_LONG)
		step = &long_step;
	if (!plan.way || step->purpose || (step == &long_step && purpose == KT_STEP_IS_TO_PASS) ||
	    !plant(cpu, &plan))
		return KT_STEP_NONE;
	step->purpose = purpose;
	step->way = plan.way;
	step->next = plan.next;
	step->thread = stopped->thread;
	step->range = *range;
	if (step != &long_step)
		kt_arch_step_begin(stopped->regs, &step->arch);
	return plan.way;
}

void kt_step_cancel_all(void)
{
	for (unsigned cpu = 0; cpu < KT_MAX_CPUS; cpu++) {
		const struct kt_stopped_cpu *stopped = kt_stop_cpu(cpu);
		struct step *step = &steps[cpu];

		step->goes_on = false;
		if (step->purpose &&
		    !(stopped && kt_arch_step_can_end(stopped->regs, &step->arch))) {
			step->purpose = KT_STEP_IS_CANCELLED;
			continue;
		}
		if (step->purpose)
			kt_arch_step_end(stopped->regs, &step->arch);
		if (step->way == KT_STEP_SHORT)
			kt_breakpoint_remove(KT_FOR_CPU + cpu, KT_ANYWHERE);
		step->purpose = KT_STEP_IS_NOT_OURS;
	}
	long_step.purpose = KT_STEP_IS_NOT_OURS;
	kt_breakpoint_remove(KT_FOR_LONG_STEP, KT_ANYWHERE);
}

const struct kt_arch_step *kt_step_by_trap(void)
{
	const struct step *step = &steps[kt_port_cpu()];

	return step->purpose && step->way == KT_STEP_BY_TRAP ? &step->arch : NULL;
}

/* A kernel that is stepping by itself stays so. */
void kt_step_arm_cpu(bool on)
{
	struct step *step = &steps[kt_port_cpu()];

	if (step->must_disarm)
		kt_arch_trap_steps(false);
	step->must_disarm = on && kt_step_by_trap() && !kt_arch_trap_steps(true);
}

enum kt_step_purpose kt_step_end(enum kt_trap trap, struct kt_regs *regs,
				 struct kt_step_range *range)
{
	struct step *step = &steps[kt_port_cpu()];

	/* Only a short step that has run its instruction can go on. */
	if (!step->purpose || trap == KT_TRAP_FAULT) {
		step->arch.reserved_at = 0;
		step->retry_steps = 0;
	}
	if (step->purpose)
		kt_arch_step_end(regs, &step->arch);
	else if (trap == KT_TRAP_BREAKPOINT && long_step.next == *kt_reg(regs, KT_ARCH_PC) &&
		 long_step.thread == kt_port_thread_self())
		step = &long_step;
	*range = step->range;
	return __atomic_exchange_n(&step->purpose, KT_STEP_IS_NOT_OURS, __ATOMIC_RELAXED);
}

bool kt_step_goes_on(unsigned cpu)
{
	struct step *step = &steps[cpu];
	uintptr_t pc = *kt_reg(kt_stop_cpu(cpu)->regs, KT_ARCH_PC);

	if (step->arch.reserved_at)
		step->retry_steps = 0;
	step->goes_on = step->arch.reserved_at ? kt_arch_is_in_exclusive(pc)
					       : step->retry_steps && --step->retry_steps;
	step->goes_on &= pc == step->origin || !kt_breakpoint_is_at(KT_FOR_GDB, pc);
	return step->goes_on;
}
