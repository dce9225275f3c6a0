/* Events are timed by CLOCK_MONOTONIC, as those of processes are. */
#include <linux/capability.h>
#include <linux/preempt.h>
#include <linux/printk.h>
#include <linux/sched.h>
#include <linux/smp.h>
#include <linux/timekeeping.h>

#include "ports/linux/linux.h"

void kt_port_pin(struct kt_pin *pin)
{
	preempt_disable_notrace();
	pin->cpu = raw_smp_processor_id();
	pin->tid = current->pid;
	pin->pid = current->tgid;
	pin->ticks = ktime_get_mono_fast_ns();
}

void kt_port_unpin(const struct kt_pin *pin)
{
	preempt_enable_notrace();
}

uint64_t kt_port_time_ns(void)
{
	return ktime_get_mono_fast_ns();
}

uint64_t kt_port_ticks_per_second(void)
{
	return NSEC_PER_SEC;
}

void kt_port_console_write(const char *text, size_t len)
{
	pr_info("%.*s", (int)len, text);
}

void kt_port_yield(void)
{
	schedule_timeout_uninterruptible(1);
}

bool kt_port_permits(enum kt_action action, const char *name)
{
	return action == KT_ACTION_TRACE && capable(CAP_SYS_ADMIN);
}

void kt_hosted_emit_(struct kt_trace_site *site, const uint64_t *args, const void *caller)
{
	kt_trace_emit_(site, args, caller);
}
