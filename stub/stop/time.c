#include "remote/code.h"
#include "stub/stop/stop.h"

KT_STUB_CODE;

static void read_clock(void *now)
{
	*(uint64_t *)now = kt_port_time_ns();
}

uint64_t kt_stop_time_ns(void)
{
	uint64_t now = KT_NO_TIME;

	kt_stop_try(read_clock, &now);
	return now;
}
