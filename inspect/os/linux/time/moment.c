#include "inspect/os/linux/time/moment.h"

#include "inspect/base/text.h"
#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/lib/wiped.h"
#include "inspect/os/linux/log/printk.h"
#include "inspect/os/linux/sched/runqueues.h"
#include "inspect/os/linux/time/clock.h"

#define NS_PER_SECOND 1000000000

static uint64_t less(uint64_t number, uint64_t part)
{
	return number - KTI_MIN(number, part);
}

/* The monotonic clock at a busy CPU's last tick, or 0. One CPU updates jiffies for all, and that
 * one may be locked up. An idle CPU does not count, as it may be halfway through restarting its
 * tick. */
static uint64_t last_tick(struct kti_query *q, struct kti_object queue, unsigned cpu,
			  uint64_t tick_ns)
{
	if (kti_read(q, queue, "curr") == kti_read(q, queue, "idle"))
		return 0;

	int64_t due = kti_linux_next_tick(q, cpu);

	return due > 0 ? less((uint64_t)due, tick_ns) : 0;
}

/* The scheduler's clock when the kernel logged its panic, or UINT64_MAX. */
static uint64_t time_of_panic(struct kti_program *program)
{
	struct kti_linux *kernel = kti_linux_of(program);

	if (kernel->panicked_ns && !program->is_live)
		return kernel->panicked_ns;

	struct kti_arena arena = { 0 };
	struct kti_query quiet = { .program = program, .arena = &arena };
	kti_lines lines = { 0 };
	uint64_t ns = UINT64_MAX;

	kti_linux_log(&quiet, &lines);
	KTI_EACH(line, &lines)
		if (ns == UINT64_MAX && !line->from_user && line->time_ns > 0 &&
		    kti_after(line->text, "Kernel panic - not syncing"))
			ns = (uint64_t)line->time_ns;
	if (kti_succeeded(quiet.error))
		kernel->panicked_ns = ns;
	kti_arena_free(&arena);
	return ns;
}

/* A CPU that has panicked and stopped the others may take interrupts again until the machine is
 * dumped. Return how far its clock has run past the panic. */
static uint64_t overrun(struct kti_program *program, unsigned cpu, uint64_t sched_ns)
{
	struct kti_arena arena = { 0 };
	struct kti_query quiet = { .program = program, .arena = &arena };
	int crashed;

	kti_linux_crashed_cpu(&quiet, &crashed);
	kti_error_free(quiet.error);
	kti_arena_free(&arena);
	return crashed == (int)cpu ? less(sched_ns, time_of_panic(program)) : 0;
}

struct kti_linux_moment kti_linux_moment(struct kti_query *q)
{
	struct kti_linux_moment now = {
		.jiffies = kti_linux_read_intact(q, kti_global(q, "jiffies_64", "u64"), ""),
		.tick_ns = NS_PER_SECOND / kti_linux_hz(q),
	};
	uint64_t jiffy_ns = kti_linux_last_jiffy(q) ?: (uint64_t)kti_linux_timekeeper(q).monotonic;
	uint64_t ticked_ns = jiffy_ns, keepers_clock = UINT64_MAX;
	unsigned newest = 0;

	KTI_FOR(q, queue, kti_linux_run_queues(q)) {
		unsigned cpu = (unsigned)KTI_KEY(queue);

		if (kti_linux_is_offline(q->program, cpu))
			continue;

		uint64_t clock = kti_read(q, queue, "clock"),
			 tick = last_tick(q, queue, cpu, now.tick_ns);

		if (clock && kti_linux_keeps_periodic_time(q, cpu))
			keepers_clock = clock;
		newest = clock > now.sched_ns ? cpu : newest;
		now.sched_ns = KTI_MAX(now.sched_ns, clock);
		ticked_ns = KTI_MAX(ticked_ns, tick);
	}
	if (q->error)
		return (struct kti_linux_moment){ .tick_ns = now.tick_ns };

	uint64_t past = overrun(q->program, newest, now.sched_ns);

	/* With a periodic tick, the timekeeper stops when its CPU does. */
	ticked_ns += less(now.sched_ns, keepers_clock);
	now.sched_ns -= past;
	now.monotonic_ns = less(ticked_ns, past);
	now.jiffies -= less(jiffy_ns, now.monotonic_ns) / now.tick_ns;
	return now;
}

uint64_t kti_linux_sched_now(struct kti_query *q)
{
	size_t damage = q->damage;
	uint64_t now = kti_linux_moment(q).sched_ns;

	if (!now || q->damage > damage)
		kti_raise(q, KTI_ECORRUPT, "the scheduler's clock is lost");
	return now;
}

uint64_t kti_linux_uptime(struct kti_query *q)
{
	struct kti_object bases = kti_per_cpu(q, kti_variable(q, "hrtimer_bases"), 0);
	struct kti_object base = kti_element(q, kti_member(q, bases, "clock_base"),
					     kti_constant(q, "HRTIMER_BASE_BOOTTIME"));
	uint64_t slept = kti_read(q, base, "offset");

	return kti_linux_moment(q).monotonic_ns + slept;
}

int64_t kti_linux_until_jiffy(struct kti_query *q, const struct kti_linux_moment *now,
			      struct kti_object object, const char *member)
{
	int64_t ticks = (int64_t)kti_sign_extend(kti_read(q, object, member) - now->jiffies,
						 8 * q->program->arch->word_size);
	int64_t ns;

	if (__builtin_mul_overflow(ticks, (int64_t)now->tick_ns, &ns))
		return ticks < 0 ? -INT64_MAX : INT64_MAX;
	return ns;
}

uint64_t kti_linux_since(const struct kti_linux_moment *now, uint64_t sched_ns)
{
	return less(now->sched_ns, sched_ns);
}
