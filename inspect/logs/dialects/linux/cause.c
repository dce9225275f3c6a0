#include "inspect/logs/dialects/linux/cause.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/logs/dialects/linux/draft.h"

#define SECOND ((int64_t)1e9)
#define KINDS(kind) (1U << (kind))
#define OOPSES (KINDS(KTI_OOPS) | KINDS(KTI_UNKNOWN_KIND))
#define WARNINGS (KINDS(KTI_SANITIZER) | KINDS(KTI_BUG) | KINDS(KTI_WARNING))
#define NEAR_REPORTS 64
#define PRINTING_SECONDS 10 /* to print one report on a slow console */

/* The longest gap between one report's last line and the start of a related report. Without the
 * kernel's time stamps, a logger's dates and the number of lines both count. */
struct gap {
	int64_t ns;
	size_t lines;
};

/* Two CPUs that fault together take turns under one lock. */
static const struct gap at_once = { SECOND / 500, 2 };
/* The hung task detector lists all its finds in one pass, and its passes are a second apart or
 * more. */
static const struct gap same_pass = { SECOND * 9 / 10, 20 };
static const struct gap soon = { 10 * SECOND, 200 };
/* A watchdog may first print every lock and every CPU's stack, on a slow console. */
static const struct gap after_dumps = { 60 * SECOND, 20000 };
/* One bug's damage often kills several tasks in a row. */
static const struct gap same_run = { 60 * SECOND, 200 };
/* Watchdogs notice a hang minutes after it began, and then say so again and again. */
static const struct gap same_hang = { 600 * SECOND, 2000 };

/* Panics that only carry out a policy, such as panic_on_warn, and the reports that trigger each. */
static const struct mechanism {
	const char *panic; /* part of its message */
	unsigned kinds;
	bool in_same_thread;
	const char *report; /* part of its message, or NULL for any of those kinds */
	const struct gap *gap;
} mechanisms[] = {
	{ "Fatal exception", OOPSES, true, NULL, &after_dumps },
	{ "Machine halted", OOPSES, true, NULL, &after_dumps },
	{ "Oopsed too often", OOPSES, true, NULL, &after_dumps },
	{ "killing interrupt handler", OOPSES, true, NULL, &after_dumps },
	{ "Attempted to kill", KINDS(KTI_OOPS), true, NULL, &after_dumps },
	{ "bad mode", KINDS(KTI_OOPS), true, "Bad mode", &soon },
	{ "stack overflow", KINDS(KTI_OOPS), true, "stack", &soon },
	{ "LBUG", KINDS(KTI_BUG), true, NULL, &soon },
	{ "Kernel Fault", KINDS(KTI_OOPS), true, "Code=", &soon },
	{ "Bad Address", KINDS(KTI_OOPS), true, "Code=", &soon },
	{ "Page fault: ", KINDS(KTI_OOPS), true, "Code=", &soon },
	{ "(HPMC)", KINDS(KTI_OOPS), true, "Code=", &soon },
	{ "Unexpected interruption", KINDS(KTI_OOPS), true, "Code=", &soon },
	{ "panic_on_taint", KINDS(KTI_OOPS) | WARNINGS | KINDS(KTI_STALL), true, NULL, &soon },
	{ "panic_on_warn", WARNINGS, true, NULL, &soon },
	{ "warned too often", WARNINGS, true, NULL, &soon },
	{ "fault=panic", KINDS(KTI_SANITIZER), true, NULL, &soon },
	{ "kmsan.panic", KINDS(KTI_SANITIZER), true, NULL, &soon },
	{ "scheduling while atomic", KINDS(KTI_BUG), true, "while atomic", &soon },
	{ "low stack detected", KINDS(KTI_WARNING), true, NULL, &soon },
	{ "softlockup: hung tasks", KINDS(KTI_STALL), true, "soft lockup", &after_dumps },
	{ "hung_task: blocked tasks", KINDS(KTI_STALL), false, "INFO: task", &after_dumps },
	{ "Hard LOCKUP", KINDS(KTI_STALL), false, "hard LOCKUP", &after_dumps },
	{ "RCU Stall", KINDS(KTI_STALL), false, "INFO: rcu", &after_dumps },
};

static bool is_same_boot(const struct kti_logged *a, const struct kti_logged *b)
{
	return a->boot == b->boot &&
	       (!a->hostname || !b->hostname || !strcmp(a->hostname, b->hostname));
}

static bool is_within(const struct gap *gap, const struct kti_logged *earlier,
		      const struct kti_logged *later)
{
	if (!is_same_boot(earlier, later))
		return false;
	if (earlier->last_ns >= 0 && later->panic.time_ns >= 0)
		return later->panic.time_ns - earlier->last_ns <= gap->ns;
	if (earlier->date && later->date &&
	    llabs(later->date - earlier->date) > gap->ns / SECOND + PRINTING_SECONDS)
		return false;
	return later->line <= earlier->last_line + gap->lines;
}

static bool are_in_different_threads(const struct kti_logged *a, const struct kti_logged *b)
{
	return a->panic.tid >= 0 && b->panic.tid >= 0 && a->panic.tid != b->panic.tid;
}

static const struct mechanism *mechanism_of(const char *message)
{
	/* Vendors' kernels panic from within die() with messages of their own. */
	static const struct mechanism within_oops = { NULL, KINDS(KTI_OOPS), true, NULL, &at_once };

	for (size_t i = 0; i < KTI_COUNT(mechanisms); i++)
		if (strstr(message, mechanisms[i].panic))
			return &mechanisms[i];
	return &within_oops;
}

static bool can_lead_to(const struct kti_logged *earlier, const struct kti_logged *later,
			const struct mechanism *way)
{
	const struct kti_panic *report = &earlier->panic;
	const char *message = later->panic.message;
	/* An oops can dump all of ftrace's buffers before its end, which has no bound. */
	bool is_under_way = way->kinds == OOPSES && report->kind == KTI_OOPS && !earlier->has_end &&
			    is_same_boot(earlier, later);

	if (!(way->kinds & KINDS(report->kind)) ||
	    !(is_under_way || is_within(way->gap, earlier, later)) ||
	    (way->in_same_thread && are_in_different_threads(earlier, later)))
		return false;
	if (!way->panic)
		return !earlier->has_end && !earlier->damage;
	/* Only init and the idle task take the kernel with them when they die. */
	if (strstr(message, "Attempted to kill") && report->tid >= 0)
		return report->tid == (strstr(message, "kill init") ? 1 : 0);
	return !way->report || (report->message && strstr(report->message, way->report));
}

/* A thread that oopses again on its way out, or a CPU that was waiting for its turn to oops. */
static bool is_part_of_oops(const struct kti_logged *earlier, const struct kti_logged *later)
{
	bool is_same_thread = earlier->panic.tid >= 0 && earlier->panic.tid == later->panic.tid;
	/* A quiet log has nothing between two oopses that are a month apart. */
	bool can_tell =
		is_same_thread || !earlier->has_end || earlier->last_ns >= 0 || earlier->date;

	return earlier->panic.kind == KTI_OOPS && later->panic.kind == KTI_OOPS && can_tell &&
	       is_within(is_same_thread ? &soon : &at_once, earlier, later);
}

static bool is_part_of_pass(const struct kti_logged *earlier, const struct kti_logged *later)
{
	return kti_oops_is_hung_task(earlier) && kti_oops_is_hung_task(later) &&
	       is_within(&same_pass, earlier, later);
}

static bool is_part_of_run(const struct kti_logged *earlier, const struct kti_logged *later)
{
	return earlier->panic.kind == KTI_OOPS && is_within(&same_run, earlier, later);
}

static bool is_part_of_hang(const struct kti_logged *earlier, const struct kti_logged *later)
{
	return is_within(&same_hang, earlier, later);
}

/* The first of a chain of reports that ends with `last`, each tied to the next. */
static struct kti_logged *first_of(const struct kti_logbook *book, struct kti_logged *last,
				   bool (*is_tied)(const struct kti_logged *earlier,
						   const struct kti_logged *later))
{
	for (struct kti_logged *at = last; at > book->reports.items && last - at < NEAR_REPORTS;)
		if (is_tied(--at, last))
			last = at;
	return last;
}

/* Returns the report that led to this panic, if one did. */
static struct kti_logged *find_cause(const struct kti_logbook *book, const struct kti_logged *panic)
{
	const struct mechanism *way = mechanism_of(panic->panic.message);
	size_t count = book->reports.count;
	struct kti_logged *headless = NULL;

	for (size_t i = count; i; i--) {
		struct kti_logged *report = &book->reports.items[i - 1];

		if (count - i >= NEAR_REPORTS &&
		    (report->boot != panic->boot || report->panic.kind == KTI_PANIC))
			break;
		if (report->line >= panic->line || !can_lead_to(report, panic, way))
			continue;
		/* A trace with no headline may be another CPU's, so an oops that has not ended
		 * wins. */
		if (report->panic.kind == KTI_UNKNOWN_KIND)
			headless = headless ? headless : report;
		else if (headless && report->has_end && !is_within(&soon, report, panic))
			break;
		else
			return first_of(book, report,
					report->panic.kind == KTI_OOPS ? is_part_of_oops
								       : is_part_of_pass);
	}
	return headless;
}

/* Under panic_on_warn, older kernels panic before the warning has printed its trace. */
static void lend_trace(struct kti_logged *cause, const struct kti_logged *panic)
{
	struct kti_panic own = cause->panic;

	if (own.stack.frames.count > 1U + own.stack.overflowed || kti_oops_is_hung_task(cause))
		return;
	if (!panic->panic.stack.frames.count) {
		cause->damage = cause->damage ? cause->damage : panic->damage;
		return;
	}
	cause->panic.stack = panic->panic.stack;
	cause->panic.code.bytes.left = 0;
	cause->panic.stack.overflowed = own.stack.overflowed;
	cause->panic.stack.own_from = KTI_MAX(kti_oops_first_interrupted(&panic->panic.stack),
					      panic->panic.stack.own_from);
	KTI_EACH(frame, &cause->panic.stack.frames) {
		if (own.stack.frames.count &&
		    kti_oops_is_same_place(frame, own.stack.frames.items)) {
			cause->panic.stack.own_from =
				(size_t)(frame - cause->panic.stack.frames.items);
			frame->interrupted = true;
			cause->panic.code = own.code;
			break;
		}
	}
	cause->damage = panic->damage;
	if (!own.registers.count)
		cause->panic.registers = panic->panic.registers;
	if (own.name)
		return;
	cause->panic.cpu = panic->panic.cpu;
	cause->panic.tid = panic->panic.tid;
	cause->panic.name = panic->panic.name;
	cause->release = panic->release;
	cause->taint = panic->taint;
	cause->arch = panic->arch;
}

void kti_oops_share_load_offset(struct kti_logbook *book, const struct kti_logged *from)
{
	for (size_t i = book->reports.count; i && book->reports.items[i - 1].boot == from->boot &&
					     !book->reports.items[i - 1].has_load_offset;
	     i--) {
		book->reports.items[i - 1].load_offset = from->load_offset;
		book->reports.items[i - 1].has_load_offset = true;
	}
}

/* Once a kernel has oopsed, panic() prints no trace. */
static bool comes_after_oops(const struct kti_logbook *book, const struct kti_logged *panic)
{
	for (size_t i = book->reports.count; i && book->reports.items[i - 1].boot == panic->boot;
	     i--)
		if (book->reports.items[i - 1].panic.kind == KTI_OOPS ||
		    book->reports.items[i - 1].panic.kind == KTI_PANIC)
			return book->reports.items[i - 1].panic.kind == KTI_OOPS;
	return false;
}

/* A panic that prints no trace is not cut short if the text ends at its message. */
static void excuse_trace(struct kti_logged *panic, const struct kti_logged *cause)
{
	static const char *const whole[] = { "*exception", "*interrupt", "*!", NULL };

	if (panic->damage == kti_trace_may_be_cut ||
	    (panic->damage == kti_line_may_be_cut && kti_name_in(panic->panic.message, whole)))
		panic->damage = NULL;
	if (!cause && !panic->panic.stack.frames.count)
		panic->panic.stack.note =
			"the kernel had survived an oops, after which a panic prints no trace";
}

/* The OOM killer reports itself just before it panics, which is one event. Its trace stands in if
 * the panic prints none. */
static void absorb_oom_report(struct kti_logbook *book, struct kti_logged *panic)
{
	const struct kti_logged *oom = book->reports.count ? KTI_LAST(&book->reports) : NULL;
	const char *message = panic->panic.message;

	if (!oom || !oom->panic.message || !strstr(oom->panic.message, "invoked oom-killer") ||
	    !(strstr(message, "Out of memory") || strstr(message, "deadlocked on memory")) ||
	    oom->line > panic->line || !is_within(&after_dumps, oom, panic) ||
	    are_in_different_threads(oom, panic))
		return;
	book->reports.count--;
	if (panic->panic.stack.frames.count)
		return;
	panic->panic.stack = oom->panic.stack;
	panic->panic.cpu = oom->panic.cpu;
	panic->panic.tid = oom->panic.tid;
	panic->panic.name = oom->panic.name;
	panic->release = oom->release;
	panic->taint = oom->taint;
	panic->arch = oom->arch;
	if (comes_after_oops(book, panic))
		excuse_trace(panic, NULL);
}

void kti_oops_file(struct kti_logbook *book, struct kti_logged *report)
{
	if (report->panic.kind == KTI_PANIC && report->panic.message)
		absorb_oom_report(book, report);

	struct kti_logged *cause = report->panic.kind == KTI_PANIC && report->panic.message
					   ? find_cause(book, report)
					   : NULL;
	size_t count = book->reports.count,
	       index = cause ? (size_t)(cause - book->reports.items) : 0;

	report->cause_line = cause ? cause->line : 0;
	if (report->panic.kind == KTI_PANIC && !report->panic.name &&
	    comes_after_oops(book, report))
		excuse_trace(report, cause);
	if (report->has_load_offset)
		kti_oops_share_load_offset(book, report);
	kti_logbook_add(book, report);
	if (cause && book->reports.count > count && KTI_LAST(&book->reports)->line == report->line)
		lend_trace(&book->reports.items[index], KTI_LAST(&book->reports));
}

/* kdump starts before an oops has printed its end, and no panic follows. */
static bool went_to_kdump(const struct kti_logged *oops, const struct kti_logged *first)
{
	for (; first < oops; first++)
		if (first->panic.kind == KTI_OOPS && first->has_end)
			return !oops->has_end && !oops->damage;
	return false;
}

/* If the log ends with a hang, the first of the reports that belong to it. */
static struct kti_logged *find_hang(const struct kti_logbook *book, struct kti_logged *last)
{
	struct kti_logged *first = first_of(book, last, is_part_of_hang);

	for (const struct kti_logged *report = first; report <= last; report++)
		if (report->panic.kind == KTI_STALL)
			return first;
	return NULL;
}

/* The first report that the boot from `first` up to `end` is not known to have survived, or NULL.
 */
static struct kti_logged *find_end(const struct kti_logbook *book, struct kti_logged *first,
				   struct kti_logged *end)
{
	struct kti_logged *oops = NULL;

	for (struct kti_logged *report = first; report < end; report++) {
		if (report->panic.kind == KTI_OOPS)
			oops = report;
		if (report->panic.kind != KTI_PANIC)
			continue;
		for (size_t line = report->cause_line;
		     line && report > first && report->line > line;)
			report--;
		return report;
	}

	struct kti_logged *hang = find_hang(book, end - 1);

	if (hang && (!oops || oops < hang))
		return hang;
	return oops ? first_of(book, oops,
			       went_to_kdump(oops, first) ? is_part_of_oops : is_part_of_run)
		    : NULL;
}

void kti_oops_mark_survived(struct kti_logbook *book)
{
	struct kti_logged *first = book->reports.items;

	for (size_t start = 0, end = 0; start < book->reports.count; start = end) {
		while (end < book->reports.count && first[end].boot == first[start].boot)
			end++;

		const struct kti_logged *cause = find_end(book, first + start, first + end);

		for (struct kti_logged *report = first + start; cause && report < cause; report++)
			report->panic.was_survived =
				report->kernel && !strcmp(report->kernel, "linux");
	}
}
