#include "remote/code.h"
#include "stub/stop/debugger.h"
#include "stub/stop/stop.h"

KT_STUB_CODE;

const struct kt_debugger *_Atomic kt_debugger;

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

	uintptr_t pc = *kt_reg(regs, KT_ARCH_PC);
	bool nested = !kt_stop_enter(regs, known_regs);
	bool ours = trap == KT_TRAP_STOP || debugger->trap(trap, regs, nested);

	if (!nested)
		kt_stop_leave();
	if (*kt_reg(regs, KT_ARCH_PC) != pc)
		kt_arch_pc_moved(regs);
	return ours;
}

bool kt_trap(enum kt_trap trap, struct kt_regs *regs)
{
	return kt_trap_partial(trap, regs, KT_REGS_ALL);
}
