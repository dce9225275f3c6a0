/* Signs of trouble for `why`: kills for lack of memory, lockups, and tasks long blocked. */
#include <string.h>

#include "inspect/base/match.h"
#include "inspect/base/text.h"
#include "inspect/os/linux/log/printk.h"
#include "inspect/os/linux/sched/runqueues.h"
#include "inspect/os/linux/sched/tasks.h"

#define NS_PER_SECOND 1000000000
#define KIB 1024
#define DEFAULT_HUNG_SECONDS 120
/* A line that the kernel outlived by longer than this is history, and no suspect. */
#define RECENT_NS ((int64_t)3600 * NS_PER_SECOND)

static const char *const memory_signs[] = {
	"ut of memory: Kill",
	"ut of memory (oom_kill_allocating_task): Kill",
	"Out of memory and no killable",
	"panic_on_oom is enabled",
	NULL,
};

static const char *const lockup_signs[] = {
	"soft lockup - CPU",       "hard LOCKUP on cpu", "self-detected stall on CPU",
	"detected stalls on CPUs", "workqueue lockup",   NULL,
};

/* Add one hint for all the recent lines that have one of the signs. Returns whether there are any.
 */
static bool add_logged(struct kti_query *q, const kti_lines *lines, const char *kind,
		       const char *const *signs, kti_hints *hints)
{
	const struct kti_line *last = NULL;
	size_t count = 0;

	KTI_EACH(line, lines) {
		const char *const *sign = signs;

		while (*sign && !strstr(line->text, *sign))
			sign++;
		if (*sign && !line->from_user && !strstr(line->text, "---[ end") &&
		    KTI_LAST(lines)->time_ns - line->time_ns < RECENT_NS) {
			last = line;
			count++;
		}
	}
	if (last)
		*KTI_PUSH(q->arena, hints) =
			(struct kti_hint){ kind, last->text, last->time_ns, count, .next = "log" };
	return last;
}

/* The victim's memory is free again, so only the log still says who had it. */
static void describe_victim(struct kti_query *q, struct kti_hint *hint)
{
	struct kti_match match;

	if (!kti_match_within(
		    hint->text,
		    "Killed process %d (%s) total-vm:%dkB, anon-rss:%dkB, file-rss:%dkB, shmem-rss:%dkB",
		    &match))
		return;
	hint->detail = kti_arena_format(
		q->arena, "the victim, process %" PRIu64 " \"%s\", had %s", match.number[0],
		kti_word_copy(q->arena, match.word[0]),
		kti_bytes_text(q->arena,
			       (match.number[2] + match.number[3] + match.number[4]) * KIB));
	hint->next = strstr(hint->text, "cgroup") ? "cgroups" : "meminfo --owners";
}

/* A lower bound, since the clock of the task's CPU stands still while that CPU is idle. */
static uint64_t seconds_off_cpu(struct kti_query *q, const struct kti_thread *thread)
{
	uint64_t ran = kti_read(q, kti_linux_task_of(q, thread), "se.exec_start"),
		 now = kti_read(q, kti_linux_run_queue(q, (unsigned)KTI_MAX(thread->cpu, 0)),
				"clock_task");

	return kti_survive(q, "how long thread %" PRId64 " has been blocked", thread->tid) && ran &&
			       now > ran
		       ? (now - ran) / NS_PER_SECOND
		       : 0;
}

/* How long the kernel's own watchdog lets a task stay blocked. */
static uint64_t hung_seconds(struct kti_query *q)
{
	const char *name = "sysctl_hung_task_timeout_secs";
	uint64_t limit = kti_program_symbol(q->program, name)
				 ? kti_read(q, kti_global(q, name, "unsigned long"), "")
				 : 0;

	kti_survive(q, "%s", name);
	return limit ? limit : DEFAULT_HUNG_SECONDS;
}

/* Returns whether any thread has been blocked for too long. */
static bool add_blocked(struct kti_query *q, const kti_threads *threads, kti_hints *hints)
{
	uint64_t limit = threads->count ? hung_seconds(q) : 0, longest = 0;
	const struct kti_thread *worst = NULL;
	size_t count = 0;

	KTI_EACH(thread, threads) {
		uint64_t seconds =
			*thread->state == 'D' && !thread->on_cpu ? seconds_off_cpu(q, thread) : 0;

		if (seconds < limit)
			continue;
		count++;
		worst = seconds > longest ? thread : worst;
		longest = KTI_MAX(longest, seconds);
	}
	if (!worst)
		return false;

	const char *text = kti_arena_format(
		q->arena, "thread %" PRId64 " \"%s\" has been blocked for at least %" PRIu64 " s",
		worst->tid, worst->name, longest);

	*KTI_PUSH(q->arena, hints) = (struct kti_hint){
		"blocked",          text, KTI_UNKNOWN, count, .next = "threads --state D",
		.thread = worst->id
	};
	return true;
}

static void check(struct kti_query *q, const struct kti_evidence *evidence, kti_hints *hints)
{
	const kti_lines *lines = evidence->lines;

	if (add_logged(q, lines, "out_of_memory", memory_signs, hints))
		describe_victim(q, KTI_LAST(hints));
	add_logged(q, lines, "lockup", lockup_signs, hints);
	/* The tasks say better than the log whether one that the log once named is still blocked.
	 */
	if (!add_blocked(q, evidence->threads, hints) &&
	    (!evidence->threads->count || kti_linux_has_logged(lines, "not syncing: hung_task")))
		add_logged(q, lines, "blocked", (const char *[]){ " blocked for more than ", NULL },
			   hints);
}

const struct kti_subject kti_linux_hints_subject = { .check = check };
