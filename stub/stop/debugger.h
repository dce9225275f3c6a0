/* The debugger registers here, so that traps and panics reach it without linking it in. */
#ifndef KT_STUB_DEBUGGER_H
#define KT_STUB_DEBUGGER_H

#include <kt/trap.h>

struct kt_debugger {
	/* Like kt_trap. Unless `nested`, the caller has entered the stop. */
	bool (*trap)(enum kt_trap trap, struct kt_regs *regs, bool nested);
	/* Called as a CPU enters and leaves: turn its debug hardware off and on. */
	void (*arm_cpu)(bool on);
	/* Called as any stop begins and ends: take breakpoints out of memory, and put them back. */
	void (*arm_memory)(bool on);
	/* A panic has stopped the world: give up the steps that are under way. */
	void (*withdraw)(void);
	/* Serve clients on the dead kernel. Returns when one kills it. */
	void (*post_mortem)(bool after_trap, const char *(*message_of)(unsigned cpu));
};

/* NULL while the debugger is off. */
extern const struct kt_debugger *_Atomic kt_debugger;

#endif
