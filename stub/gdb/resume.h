/* Which CPUs run when gdb resumes the kernel, and which of them take one step. */
#ifndef KT_STUB_RESUME_H
#define KT_STUB_RESUME_H

#include "stub/stop/stop.h"

/* ---- With the world stopped */

void kt_resume_clear_plan(void);

/* `cpu` may be KT_NO_CPU for all, and `tid` is the thread on it. A CPU keeps the first action
 * given. False if it cannot step. */
bool kt_resume_plan(uint32_t cpu, uint64_t tid, bool step);

/* Arm the steps, and hold the CPUs that have no action. False if none has one. */
bool kt_resume_commit(void (*while_held)(void));

/* A system call may need the other CPUs, so none is held for a step over one. If gdb asked for
 * that, this is the stepped thread's tid until the steps are cancelled; else 0. Any stop must then
 * be blamed on that thread: gdb aborts if it hears of another. */
uint64_t kt_resume_lone_tid(void);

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
