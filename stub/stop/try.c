/* Calling the port in a stop, where it may fault. */
#include "remote/code.h"
#include "stub/stop/stop.h"

KT_STUB_CODE;

static uintptr_t try_mark;

bool kt_stop_try(void (*run)(void *), void *arg)
{
	uintptr_t outer = try_mark;
	bool finished = kt_arch_call(run, arg, NULL, &try_mark);

	try_mark = outer;
	return finished;
}

uintptr_t kt_stop_try_mark(void)
{
	return kt_stop_is_mine() ? try_mark : 0;
}

KT_WEAK void kt_port_doze(unsigned round)
{
	(void)round;
	kt_arch_relax();
}
