/* The lines before a trace that has no headline. They tell whether the trace is a report of its
 * own, a part of another report, or a part of a listing of every task or CPU. */
#ifndef KTI_OOPS_CONTEXT_H
#define KTI_OOPS_CONTEXT_H

#include "inspect/logs/logbook.h"

/* Zeroed at the start of a boot. */
struct kti_oops_context {
	struct kti_text_line owned; /* the last line of a report or a listing, without its text */
	struct kti_text_line other; /* the last line of neither, whose text is `before` */
	char before[256];
	bool has_panicked;
};

/* Call one of these two for each line: the first if it is part of a report. */
void kti_oops_note_report(struct kti_oops_context *context, const struct kti_text_line *line);
void kti_oops_note_other(struct kti_oops_context *context, const struct kti_text_line *line);

/* Whether `before` is what the same writer printed just before this line. */
bool kti_oops_line_before(const struct kti_oops_context *context, const struct kti_text_line *line);
/* Whether `before` may also be the message that a caller of dump_stack printed. */
bool kti_oops_has_own_words(const struct kti_oops_context *context,
			    const struct kti_text_line *line);
/* Whether a trace that begins here is far from any report or listing that could own it. */
bool kti_oops_stands_alone(const struct kti_oops_context *context,
			   const struct kti_text_line *line);

bool kti_oops_names_thread(const char *text);
/* Whether the line heads a task in a listing. A hung task, in state D, is a report instead. */
bool kti_oops_lists_task(const char *text);
/* If the line is from the middle of a report, where that begins after any prefix; or else NULL. */
const char *kti_oops_find_body(const struct kti_oops_context *context, const char *text,
			       struct kti_arena *scratch);

#endif
