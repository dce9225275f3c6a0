/* What consoles, loggers and mailers put before a kernel's lines. */
#ifndef KTI_PREFIX_H
#define KTI_PREFIX_H

#include "inspect/logs/logbook.h"

/* A prefix of unknown kind, learned from the line that begins a report. Zeroed means no prefix. */
struct kti_prefix {
	char example[160];
};

/* Set the line's text, and the fields that its prefixes give. Returns any unknown prefix that
 * stands before the kernel's time stamp. */
struct kti_word kti_prefix_strip(const char *text, struct kti_text_line *line);

/* Whether a line begins with a time or a tag, which the rest of a wrapped line never does. `last`
 * is the last line that did, or NULL. */
bool kti_prefix_is_stamp(const char *text, const char *last);
/* Where a second line begins, if newlines were lost and only the kernel's time stamps show it. */
const char *kti_prefix_next_line(const char *text);

void kti_prefix_learn(struct kti_prefix *prefix, const char *text, size_t len);
/* Skip a prefix that has the shape of the learned one. Returns the whole text if there is none. */
const char *kti_prefix_skip(const struct kti_prefix *prefix, const char *text);

#endif
