#include "inspect/kernel/linux/oops_cause.h"

#include <string.h>

#include "inspect/kernel/linux/oops_draft.h"

/* How far back the cause of a panic can be. */
#define NEAR_LINES 200
#define NEAR_REPORTS 8

/* A panic that only carries out a policy, or follows from a task's death. */
static bool can_lead_to(const struct kti_logged *earlier, const struct kti_logged *later)
{
	static const char *const after_oops[] = { "Fatal exception", "Machine halted" };
	const char *message = later->panic.message;
	enum kti_panic_kind kind = earlier->panic.kind;
	bool is_near = later->line - earlier->last_line < NEAR_LINES;

	for (size_t i = 0; i < KTI_COUNT(after_oops); i++)
		if (strstr(message, after_oops[i]))
			return kind == KTI_OOPS || kind == KTI_UNKNOWN_KIND;
	if (strstr(message, "Attempted to kill"))
		return kind == KTI_OOPS && is_near && earlier->panic.tid <= 1;
	if (strstr(message, "killing interrupt handler"))
		return kind == KTI_OOPS && is_near;
	if (strstr(message, "stack overflow"))
		return kind == KTI_OOPS && is_near && earlier->panic.stack.overflowed;
	if (strstr(message, "hung") || strstr(message, "LOCKUP") || strstr(message, "RCU Stall"))
		return kind == KTI_STALL;
	return kind > KTI_OOPS && is_near &&
	       (strstr(message, "panic_on_") || strstr(message, "=panic") ||
		strstr(message, "while atomic"));
}

/* Returns the report that led to this panic, if one did. */
static struct kti_logged *find_cause(const struct kti_logbook *book, const struct kti_logged *panic)
{
	struct kti_logged *first = book->reports.items, *cause = NULL;

	for (size_t i = book->reports.count; i && book->reports.count - i < NEAR_REPORTS && !cause;
	     i--)
		if (first[i - 1].boot == panic->boot && first[i - 1].line < panic->line &&
		    can_lead_to(&first[i - 1], panic))
			cause = &first[i - 1];
	/* Hung tasks are listed in one go. */
	while (cause && cause > first && kti_oops_is_hung_task(cause) &&
	       kti_oops_is_hung_task(cause - 1) && cause[-1].boot == cause->boot &&
	       cause->line - cause[-1].last_line < NEAR_LINES)
		cause--;
	return cause;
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
	cause->panic.stack.overflowed = own.stack.overflowed;
	cause->panic.stack.own_from = KTI_MAX(kti_oops_first_interrupted(&panic->panic.stack),
					      panic->panic.stack.own_from);
	KTI_EACH(frame, &cause->panic.stack.frames) {
		if (own.stack.frames.count &&
		    kti_oops_is_same_place(frame, own.stack.frames.items)) {
			cause->panic.stack.own_from =
				(size_t)(frame - cause->panic.stack.frames.items);
			frame->interrupted = true;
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

/* The panic that ends an oops prints no trace, so a text may well stop at its message. */
static bool lacks_nothing(const struct kti_logged *panic, const struct kti_logged *cause)
{
	static const char *const whole[] = { "*exception", "*interrupt", "*!", NULL };

	return cause && cause->panic.kind == KTI_OOPS && !panic->panic.name &&
	       (panic->damage == kti_trace_may_be_cut ||
		(panic->damage == kti_line_may_be_cut && kti_name_in(panic->panic.message, whole)));
}

void kti_oops_file(struct kti_logbook *book, struct kti_logged *report)
{
	struct kti_logged *cause = report->panic.kind == KTI_PANIC && report->panic.message
					   ? find_cause(book, report)
					   : NULL;
	size_t count = book->reports.count,
	       index = cause ? (size_t)(cause - book->reports.items) : 0;

	report->cause_line = cause ? cause->line : 0;
	if (lacks_nothing(report, cause))
		report->damage = NULL;
	if (report->has_load_offset)
		kti_oops_share_load_offset(book, report);
	kti_logbook_add(book, report);
	if (cause && book->reports.count > count && KTI_LAST(&book->reports)->line == report->line)
		lend_trace(&book->reports.items[index], KTI_LAST(&book->reports));
}
