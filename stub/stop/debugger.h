/* The debugger registers here, so that traps and panics reach it without linking it in. */
#ifndef KT_STUB_DEBUGGER_H
#define KT_STUB_DEBUGGER_H

#include <kt/trap.h>

#include "stub/stop/stop.h"

/* Like kt_trap. Unless `nested`, the caller has entered the stop. */
typedef bool kt_trap_handler(enum kt_trap trap, struct kt_regs *regs, bool nested);

struct kt_debugger {
#if KT_IS_SMALL
	/* It calls kt_enter_for itself, so that a kernel with no debugger has no such code. */
	bool (*trap)(enum kt_trap trap, struct kt_regs *regs, uint64_t known_regs);
#else
	kt_trap_handler *trap;
#endif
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
extern const struct kt_debugger *KT_SHARED_WORD kt_debugger;

/* Enter the stop, have any trap but KT_TRAP_STOP handled, and leave. */
static inline bool kt_enter_for(enum kt_trap trap, struct kt_regs *regs, uint64_t known_regs,
				kt_trap_handler *handle)
{
	uintptr_t pc = *kt_reg(regs, KT_ARCH_PC);
	bool nested = !kt_stop_enter(regs, known_regs);
	bool ours = trap == KT_TRAP_STOP || handle(trap, regs, nested);

	if (!nested)
		kt_stop_leave();
	if (*kt_reg(regs, KT_ARCH_PC) != pc)
		kt_arch_pc_moved(regs);
	return ours;
}

static inline void kt_debugger_arm_cpu(bool on)
{
	const struct kt_debugger *debugger = kt_debugger;

	if (debugger)
		debugger->arm_cpu(on);
}

static inline void kt_debugger_arm_memory(bool on)
{
	const struct kt_debugger *debugger = kt_debugger;

	if (debugger)
		debugger->arm_memory(on);
}

#endif
