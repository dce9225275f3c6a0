/* What came before a trace that has no headline. It tells a report from a part of another one, and
 * from a listing of every task or CPU. */
#ifndef KTI_OOPS_CONTEXT_H
#define KTI_OOPS_CONTEXT_H

#include "inspect/kernel/logbook.h"

/* A zeroed one is at the start of a boot. */
struct kti_oops_context {
	struct kti_text_line owned; /* the last line of a report or a listing, but for its text */
	struct kti_text_line other; /* the last line of neither, whose text is `before` */
	char before[256];
	bool has_panicked;
};

/* Each line is one of these. */
void kti_oops_note_report(struct kti_oops_context *context, const struct kti_text_line *line);
void kti_oops_note_other(struct kti_oops_context *context, const struct kti_text_line *line);

/* Whether `before` is what the same writer printed just before this line. */
bool kti_oops_line_before(const struct kti_oops_context *context, const struct kti_text_line *line);
/* Whether it could also be the reason that code gives for asking for a trace. */
bool kti_oops_has_own_words(const struct kti_oops_context *context,
			    const struct kti_text_line *line);
/* Whether a trace that begins here is far from any report or listing that could own it. */
bool kti_oops_stands_alone(const struct kti_oops_context *context,
			   const struct kti_text_line *line);

bool kti_oops_names_thread(const char *text);
/* If the line is from the middle of a report, where that begins after any prefix; or else NULL. */
const char *kti_oops_find_body(const struct kti_oops_context *context, const char *text,
			       struct kti_arena *scratch);

#endif
