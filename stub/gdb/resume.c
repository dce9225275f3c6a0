#include "stub/gdb/resume.h"

#include "remote/code.h"
#include "stub/gdb/step.h"

KT_STUB_CODE;

static struct {
	bool runs[KT_MAX_CPUS];
	bool is_long;
	unsigned actions;
	uint64_t lone_tid;
	uintptr_t lone_thread;
} plan;

void kt_resume_clear_plan(void)
{
	kt_step_cancel_all();
	__builtin_memset(&plan, 0, sizeof(plan));
}

bool kt_resume_plan(uint32_t cpu, const struct kt_remote_action *action)
{
	const struct kt_stopped_cpu *stopped = cpu == KT_NO_CPU ? NULL : kt_stop_cpu(cpu);

	if (action->step && (cpu == KT_NO_CPU || !plan.runs[cpu])) {
		enum kt_step_way way = stopped ? kt_step_begin(cpu, KT_STEP_IS_FOR_GDB,
							       &(struct kt_step_range){
								       action->start, action->end },
							       false)
					       : KT_STEP_NONE;

		if (!way)
			return false;
		plan.is_long |= way == KT_STEP_LONG;
	}
	plan.lone_tid = stopped && !plan.actions++ ? action->thread : 0;
	plan.lone_thread = stopped ? stopped->thread : 0;
	for (unsigned i = 0; i < KT_MAX_CPUS; i++)
		plan.runs[i] |= cpu == i || cpu == KT_NO_CPU;
	return true;
}

bool kt_resume_commit(void (*while_held)(void))
{
	bool any = false;

	for (unsigned cpu = 0; cpu < KT_MAX_CPUS; cpu++) {
		any |= plan.runs[cpu];
		if (!plan.runs[cpu] && !plan.is_long)
			kt_stop_hold(cpu, while_held);
	}
	if (!any)
		kt_stop_end_holds();
	return any;
}

uint64_t kt_resume_lone_tid(void)
{
	return plan.lone_tid;
}

bool kt_resume_is_stranger(void)
{
	return plan.lone_tid && plan.lone_thread != kt_port_thread_self();
}
