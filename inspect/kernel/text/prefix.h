/* What consoles, loggers and mailers put before a kernel's lines. */
#ifndef KTI_PREFIX_H
#define KTI_PREFIX_H

#include "inspect/kernel/logbook.h"

/* A prefix of no known kind is learned from the line that begins a report. A zeroed one is none. */
struct kti_prefix {
	char example[160];
};

/* Set the line's text, and what its prefixes say. Returns any unknown one that the kernel's time
 * stamp gave away. */
struct kti_word kti_prefix_strip(const char *text, struct kti_text_line *line);

/* Whether a line begins with a time or a tag, as the rest of a wrapped line does not. `last` is
 * NULL or the last line that did. */
bool kti_prefix_is_stamp(const char *text, const char *last);
/* Where a second line begins, if newlines were lost and only the kernel's time stamps show it. */
const char *kti_prefix_next_line(const char *text);

void kti_prefix_learn(struct kti_prefix *prefix, const char *text, size_t len);
/* What follows the like of the example, or else the whole text. */
const char *kti_prefix_skip(const struct kti_prefix *prefix, const char *text);

#endif
