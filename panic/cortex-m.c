/* A panic over an exception, on Cortex-M. */
#include "panic/cause.h"
#include "stub/base/base.h"

#ifdef KT_ARCH_CORTEX_M_H
#include <kt/cortex-m.h>

void kt_panic_exception(const struct kt_exception *exception)
{
	char text[KT_EXCEPTION_TEXT_SIZE];

	kt_exception_describe(exception, text, sizeof(text));
	kt_panic_trap_partial(&exception->regs, exception->known_regs, "%s", text);
}
#endif
