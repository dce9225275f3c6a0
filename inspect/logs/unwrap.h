/* Joins the lines that a mailer or a terminal has wrapped. */
#ifndef KTI_UNWRAP_H
#define KTI_UNWRAP_H

#include "inspect/base/alloc.h"

/* A line of the file, with its prefixes. */
struct kti_raw_line {
	char *text;
	size_t len, number;  /* in the file */
	size_t place;        /* among the lines that are not empty */
	unsigned signs;      /* a bit for each dialect that may want it */
	unsigned hints;      /* the same, for signs too common to mark a report */
	bool is_unended;     /* the file stops in it */
	bool is_joined;      /* later lines have been added to it, so its signs are out of date */
	bool may_be_wrapped; /* it may or may not go on in the next line */
};

/* Mend the stretch of lines with signs that begins here, and return how many lines it has. A line
 * that is added to the one before has its `len` set to 0. The texts must lie in order in one
 * buffer, each with its NUL. */
size_t kti_unwrap(struct kti_raw_line *lines, size_t count);

/* A stretch takes no more lines than this. */
#define KTI_MAX_STRETCH 256

#endif
