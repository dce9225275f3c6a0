/* Single steps: those that gdb asks for, and those past a breakpoint that it is not to hear of. */
#ifndef KT_STUB_STEP_H
#define KT_STUB_STEP_H

#include <kt/trap.h>

#include "stub/stop/stop.h"

enum kt_step_purpose {
	KT_STEP_IS_NOT_OURS,
	KT_STEP_IS_CANCELLED,
	KT_STEP_IS_FOR_GDB,
	KT_STEP_IS_TO_PASS,
};

/* A step for gdb goes on while the pc is in its range. */
struct kt_step_range {
	uint64_t start, end;
};

/* ---- With the world stopped */

/* Set that CPU to step, by the way returned, unless that is KT_STEP_NONE. No pass is long. With
 * `resume_first` the thread runs until it is back where it is now, as after a fault. */
enum kt_step_way kt_step_begin(unsigned cpu, enum kt_step_purpose purpose,
			       const struct kt_step_range *range, bool resume_first);

/* Whether the step that has just ended on that CPU must go on, since it is within an exclusive
 * sequence. A thread that ran on from there would fail its store, and come back for ever. */
bool kt_step_goes_on(unsigned cpu);

/* Remove the breakpoints of that CPU's steps that have ended. */
void kt_step_sweep(unsigned cpu);

/* gdb has stopped waiting for any step that is under way. */
void kt_step_cancel_all(void);

/* ---- In a trap */

/* This CPU's step, if it has a KT_STEP_BY_TRAP; else NULL. */
const struct kt_arch_step *kt_step_by_trap(void);

/* Call as this CPU enters and leaves libkt. */
void kt_step_arm_cpu(bool on);

/* End the step that this trap belongs to, if any, and say what it was for. Its breakpoint stays
 * until it is swept. */
enum kt_step_purpose kt_step_end(enum kt_trap trap, struct kt_regs *regs,
				 struct kt_step_range *range);

#endif
