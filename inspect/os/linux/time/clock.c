#include "inspect/os/linux/time/clock.h"

#include "inspect/os/linux/lib/wiped.h"

#define NS_PER_SECOND 1000000000
#define TS_FLAG_STOPPED 0x2 /* a macro, which no debug information has */
#define MAX_HZ 10000

/* The configuration is not in the dump, but the clock that counts ticks knows their length. */
uint64_t kti_linux_hz(struct kti_query *q)
{
	struct kti_object clock = kti_global(q, "clocksource_jiffies", "struct clocksource");
	uint64_t tick_ns = kti_read(q, clock, "mult") >> (kti_read(q, clock, "shift") & 63);

	if (tick_ns < NS_PER_SECOND / MAX_HZ || tick_ns > NS_PER_SECOND)
		kti_raise(q, KTI_ECORRUPT, "the length of a tick is corrupt");
	return q->error || !tick_ns ? 1 : (NS_PER_SECOND + tick_ns / 2) / tick_ns;
}

int64_t kti_linux_read_time(struct kti_query *q, struct kti_object object, const char *path)
{
	int64_t ns = (int64_t)kti_read(q, object, path);

	if (ns < -KTI_LINUX_MAX_TIME_NS / 2 || ns > KTI_LINUX_MAX_TIME_NS)
		kti_raise(q, KTI_ECORRUPT, "the kernel's clock is corrupt: %s is %" PRId64, path,
			  ns);
	return q->error ? 0 : ns;
}

/* `base` is a struct tk_read_base, which keeps the fraction of a second shifted. */
static int64_t reading_of(struct kti_query *q, struct kti_object base)
{
	uint64_t fraction = kti_read(q, base, "xtime_nsec") >> (kti_read(q, base, "shift") & 63);

	if (!kti_linux_read_intact(q, base, "clock") || fraction > (uint64_t)2 * NS_PER_SECOND)
		kti_raise(q, KTI_ECORRUPT, "the kernel's timekeeper is corrupt");
	return q->error ? 0 : kti_linux_read_time(q, base, "base") + (int64_t)fraction;
}

/* Where tk_core's type has no name, the copy that the kernel keeps in step with it serves. */
static struct kti_object find_timekeeper(struct kti_query *q)
{
	if (kti_program_symbol(q->program, "shadow_timekeeper"))
		return kti_global(q, "shadow_timekeeper", "struct timekeeper");
	if (kti_program_symbol(q->program, "tk_core"))
		return kti_member(q, kti_global(q, "tk_core", "struct tk_data"), "timekeeper");
	return kti_member(q,
			  kti_element(q, kti_global(q, "timekeeper_data", "struct tk_data []"), 0),
			  "timekeeper");
}

struct kti_linux_timekeeper kti_linux_timekeeper(struct kti_query *q)
{
	kti_check(q, kti_program_need_types(q->program));

	struct kti_object keeper = find_timekeeper(q);

	return (struct kti_linux_timekeeper){
		.monotonic = reading_of(q, kti_member(q, keeper, "tkr_mono")),
		.raw = reading_of(q, kti_member(q, keeper, "tkr_raw")),
		.real_lead = kti_linux_read_time(q, keeper, "offs_real"),
		.boot_lead = kti_linux_read_time(q, keeper, "offs_boot"),
		.tai_lead = kti_linux_read_time(q, keeper, "offs_tai")
	};
}

uint64_t kti_linux_last_jiffy(struct kti_query *q)
{
	const char *name = "last_jiffies_update";

	return kti_program_symbol(q->program, name)
		       ? kti_read(q, kti_global(q, name, "ktime_t"), "")
		       : 0;
}

static bool has_oneshot_tick(struct kti_query *q)
{
	return kti_program_symbol(q->program, "tick_cpu_sched");
}

static struct kti_object tick_of(struct kti_query *q, unsigned cpu)
{
	return kti_per_cpu(q, kti_global(q, "tick_cpu_sched", "struct tick_sched"), cpu);
}

bool kti_linux_is_tickless(struct kti_query *q, unsigned cpu)
{
	if (!has_oneshot_tick(q))
		return false;

	struct kti_object tick = tick_of(q, cpu);

	return kti_has(tick, "tick_stopped") ? kti_read(q, tick, "tick_stopped")
					     : kti_read(q, tick, "flags") & TS_FLAG_STOPPED;
}

int64_t kti_linux_next_tick(struct kti_query *q, unsigned cpu)
{
	return has_oneshot_tick(q) && !kti_linux_is_tickless(q, cpu)
		       ? kti_linux_read_time(q, tick_of(q, cpu), "sched_timer._softexpires")
		       : 0;
}

bool kti_linux_keeps_periodic_time(struct kti_query *q, unsigned cpu)
{
	return !kti_linux_last_jiffy(q) &&
	       kti_read(q, kti_global(q, "tick_do_timer_cpu", "int"), "") == cpu;
}
