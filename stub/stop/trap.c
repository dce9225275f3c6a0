#include "remote/code.h"
#include "stub/stop/debugger.h"
#include "stub/stop/stop.h"

KT_STUB_CODE;

const struct kt_debugger *KT_SHARED_WORD kt_debugger;

static bool recover(struct kt_regs *regs)
{
	uintptr_t mark = kt_stop_try_mark();

	if (mark)
		kt_arch_abandon_on_return(regs, mark);
	return mark;
}

bool kt_trap_partial(enum kt_trap trap, struct kt_regs *regs, uint64_t known_regs)
{
	const struct kt_debugger *debugger = kt_debugger;

	if (trap == KT_TRAP_FAULT && recover(regs))
		return true;
	if (trap == KT_TRAP_STOP ? !kt_stop_take_interrupt() : !debugger)
		return false;
	if (trap == KT_TRAP_STOP && kt_stop_defer(regs))
		return true;

#if KT_IS_SMALL
	return debugger->trap(trap, regs, known_regs);
#else
	return kt_enter_for(trap, regs, known_regs, debugger ? debugger->trap : NULL);
#endif
}

bool kt_trap(enum kt_trap trap, struct kt_regs *regs)
{
	return kt_trap_partial(trap, regs, KT_REGS_ALL);
}
