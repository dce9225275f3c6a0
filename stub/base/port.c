/* The defaults of the optional port functions. */
#include "remote/code.h"
#include "stub/base/base.h"

KT_STUB_CODE;

KT_WEAK struct kt_float_regs *kt_port_float_regs(uintptr_t thread)
{
	(void)thread;
	return NULL;
}

KT_WEAK void kt_port_resumed(uint64_t stopped_ns)
{
	(void)stopped_ns;
}

KT_WEAK uint64_t kt_port_time_ns(void)
{
	return KT_NO_TIME;
}

KT_WEAK uint64_t kt_port_ticks_per_second(void)
{
	return 1000000000;
}

KT_WEAK unsigned(kt_port_cpu)(void)
{
	return 0;
}

KT_WEAK bool kt_port_cpu_online(unsigned cpu)
{
	return cpu == 0;
}

KT_WEAK void kt_port_cpu_interrupt(unsigned cpu)
{
	(void)cpu;
}

KT_WEAK uintptr_t kt_port_thread_self(void)
{
	return 0;
}

KT_WEAK uintptr_t kt_port_thread_next(uintptr_t thread)
{
	(void)thread;
	return 0;
}

KT_WEAK void kt_port_thread_describe(uintptr_t thread, struct kt_thread *description)
{
	(void)thread;
	(void)description;
}

KT_WEAK bool kt_port_user_regs(uintptr_t thread, struct kt_regs *regs)
{
	(void)thread;
	(void)regs;
	return false;
}

KT_WEAK size_t kt_port_user_read(uintptr_t thread, void *dst, uint64_t src, size_t len)
{
	(void)thread;
	(void)dst;
	(void)src;
	(void)len;
	return 0;
}

KT_WEAK bool kt_port_dump_region(unsigned index, struct kt_region *region)
{
	(void)index;
	(void)region;
	return false;
}

KT_WEAK int kt_port_dump_write(uint64_t offset, const void *data, size_t len)
{
	(void)offset;
	(void)data;
	(void)len;
	return KT_ENODEV;
}

KT_WEAK void kt_port_dump_end(bool is_whole)
{
	(void)is_whole;
}

KT_WEAK enum kt_page_kind kt_port_page_kind(uint64_t address)
{
	(void)address;
	return KT_PAGE_ORDINARY;
}

KT_WEAK void kt_port_counters(struct kt_usage *totals)
{
	(void)totals;
}

KT_WEAK void kt_port_yield(void)
{
}

KT_WEAK bool kt_port_permits(enum kt_action action, const char *name)
{
	(void)action;
	(void)name;
	return false;
}

KT_WEAK void kt_port_halt(enum kt_halt_reason reason)
{
	(void)reason;
}
