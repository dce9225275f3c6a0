/* The lines of a text, however it was saved, in constant memory but for one part of a mail. */
#ifndef KTI_LINES_H
#define KTI_LINES_H

#include "inspect/io/file.h"

/* A line ends in a NUL, after which three more bytes can be read. It may be changed. It has no
 * colour codes and no control characters but tabs. One of over a megabyte comes in pieces. Returns
 * whether to go on. */
typedef bool kti_line_fn(char *line, size_t len, size_t number, void *arg);

struct kti_reading {
	bool is_text;    /* the file begins as text; if not, a compressed one is read no further */
	bool is_unended; /* the line being visited is the last, and has no newline */
};

/* Visits each line that is not empty, and fails if some of the file could not be read. */
KTI_CHECKED struct kti_error *kti_read_lines(const struct kti_file *file, kti_line_fn *visit,
					     void *arg, struct kti_reading *reading);

#endif
