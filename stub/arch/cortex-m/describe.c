/* The fault status registers in plain words. */
#include "stub/arch/cortex-m/system.h"
#include "stub/base/format.h"

#define LEAST_ROOM 4 /* for kt_format */

enum operand {
	NOTHING,
	THE_PC,
	THE_SP,
	THE_MMFAR,
	THE_BFAR,
};

#define MPU "memory protection fault: "
#define BUS "bus fault: "
#define USAGE "usage fault: "
#define NO_ROOM "stack overflow, or a bad stack pointer: "

/* The most telling bits come first. */
static const struct meaning {
	uint8_t bit, operand;
	const char *kind, *text;
} meanings[] = {
	{ STKOF, THE_SP, "stack overflow: ", "sp reached its limit near" },
	{ MSTKERR, THE_SP, NO_ROOM, "the MPU forbids stacking at" },
	{ STKERR, THE_SP, NO_ROOM, "no memory for stacking at" },
	{ MUNSTKERR, THE_SP, MPU, "unstacking from" },
	{ UNSTKERR, THE_SP, BUS, "unstacking from" },
	{ IACCVIOL, THE_PC, MPU, "jump to" },
	{ DACCVIOL, THE_MMFAR, MPU, "access to" },
	{ IBUSERR, THE_PC, BUS, "jump to" },
	{ PRECISERR, THE_BFAR, BUS, "access to" },
	{ IMPRECISERR, NOTHING, BUS, "a store failed some time before the pc" },
	{ MLSPERR, NOTHING, MPU, "saving the FPU's registers" },
	{ LSPERR, NOTHING, BUS, "saving the FPU's registers" },
	{ INVSTATE, THE_PC, USAGE, "jump without the Thumb bit to" },
	{ INVPC, NOTHING, USAGE, "bad return from an exception" },
	{ UNDEFINSTR, NOTHING, USAGE, "undefined instruction" },
	{ NOCP, NOTHING, USAGE, "the FPU or coprocessor is off or absent" },
	{ UNALIGNED, NOTHING, USAGE, "unaligned access" },
	{ DIVBYZERO, NOTHING, USAGE, "division by zero" },
};

static const char *without_status(const struct kt_exception *exception)
{
	return exception->trap == KT_TRAP_BREAKPOINT ? "breakpoint with no debugger"
	       : exception->hfsr & HFSR_VECTTBL      ? BUS "reading the vector table"
	       : exception->number == SECURE_FAULT   ? "security fault"
	       : exception->number == HARD_FAULT
		       ? "hard fault, such as an SVC that could not be taken"
		       : "unexpected exception";
}

void kt_exception_describe(const struct kt_exception *exception, char *text, size_t size)
{
	const uint32_t cfsr = exception->cfsr;
	const uintptr_t values[] = { 0, exception->regs.pc, exception->regs.sp, exception->mmfar,
				     exception->bfar };
	const bool is_known[] = { false, exception->known_regs & KT_REG(pc), true,
				  cfsr >> MMARVALID & 1, cfsr >> BFARVALID & 1 };
	size_t len = 0;

	for (const struct meaning *row = meanings; row < meanings + KT_COUNT(meanings); row++)
		if (cfsr >> row->bit & 1 && size - len >= LEAST_ROOM)
			len += kt_format(text + len, size - len,
					 !row->operand            ? "%s%s%s"
					 : is_known[row->operand] ? "%s%s%s address 0x%lx"
								  : "%s%s%s an unknown address",
					 len ? "; " : "", row->kind, row->text,
					 (unsigned long)values[row->operand]);
	if (size - len >= LEAST_ROOM)
		kt_format(text + len, size - len, "%s (exception %lu, CFSR 0x%lx, HFSR 0x%lx)",
			  len ? "" : without_status(exception), (unsigned long)exception->number,
			  (unsigned long)cfsr, (unsigned long)exception->hfsr);
}
