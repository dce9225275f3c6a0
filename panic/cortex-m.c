/* A panic over an exception, on Cortex-M. */
#include "panic/cause.h"
#include "stub/base/format.h"

#ifdef KT_ARCH_CORTEX_M_H
#include <kt/cortex-m.h>

#if KT_IS_SMALL

/* Bits of CFSR. */
#define OF_MPU 0xffU
#define OF_BUS 0xff00U
#define OF_STACK 0x101010U /* STKOF, STKERR and MSTKERR */
#define MMFAR_IS_VALID 0x80U
#define BFAR_IS_VALID 0x8000U

/* Only the kind of fault, and the address of an access. The raw status has the rest. */
void kt_panic_exception(const struct kt_exception *exception)
{
	const unsigned long cfsr = exception->cfsr;
	const char *kind = cfsr & OF_STACK ? "stack overflow"
			   : cfsr & OF_MPU ? "memory protection fault"
			   : cfsr & OF_BUS ? "bus fault"
			   : cfsr          ? "usage fault"
					   : "fault";
	char access[32] = "";

	if (cfsr & (MMFAR_IS_VALID | BFAR_IS_VALID) && !(cfsr & OF_STACK))
		kt_format(access, sizeof(access), ": access to address 0x%lx",
			  (unsigned long)(cfsr & MMFAR_IS_VALID ? exception->mmfar
								: exception->bfar));
	kt_panic_trap_partial(&exception->regs, exception->known_regs,
			      "%s%s (exception %lu, CFSR 0x%lx, HFSR 0x%lx)", kind, access,
			      (unsigned long)exception->number, cfsr,
			      (unsigned long)exception->hfsr);
}

#else

void kt_panic_exception(const struct kt_exception *exception)
{
	char text[KT_EXCEPTION_TEXT_SIZE];

	kt_exception_describe(exception, text, sizeof(text));
	kt_panic_trap_partial(&exception->regs, exception->known_regs, "%s", text);
}

#endif
#endif
