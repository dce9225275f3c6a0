/* Which CPUs run when gdb resumes the kernel, and which of them take one step. */
#ifndef KT_STUB_RESUME_H
#define KT_STUB_RESUME_H

#include "stub/stop/stop.h"

/* ---- With the world stopped */

void kt_resume_clear_plan(void);

/* `cpu` may be KT_NO_CPU for all. A CPU keeps the first action given. False if it cannot step. */
bool kt_resume_plan(uint32_t cpu, bool step);

/* Arm the steps, and hold the CPUs that have no action. False if none has one. */
bool kt_resume_commit(void);

/* Whether the last commit left this CPU without an action. */
bool kt_resume_holds_me(void);

/* The world has stopped, so gdb has stopped waiting for any step that is under way. */
void kt_resume_cancel_steps(void);

/* ---- In a debug trap */

enum kt_step_end {
	KT_STEP_NOT_OURS,
	KT_STEP_CANCELLED,
	KT_STEP_DONE,
};

enum kt_step_end kt_resume_end_step(struct kt_regs *regs);

#endif
