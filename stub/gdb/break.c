/* This is not KT_STUB_CODE, since gdb stops here and has to step out. */
#include <kt/gdb.h>

#include "stub/arch/arch.h"
#include "stub/stop/debugger.h"

void kt_gdb_break(void)
{
	if (kt_debugger)
		kt_arch_break();
}
