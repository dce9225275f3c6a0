/* A file that a command writes. It appears whole or not at all. */
#ifndef KTI_OUTPUT_H
#define KTI_OUTPUT_H

#include <sys/types.h>

#include "inspect/command/command.h"

enum kti_contents {
	KTI_OUTPUT_TEXT, /* with no control character of the target's, so a terminal can take it */
	KTI_OUTPUT_BYTES,
	KTI_OUTPUT_MEMORY, /* a kernel's, which only its owner may read */
};

struct kti_output {
	FILE *file;
	const char *path;
	const char *draft; /* NULL if it is written in place, as a pipe is */
	const char *final;
	mode_t mode; /* given on closing, as far as the inputs allow; 0 to leave it alone */
};

/* The value of the option -o, with "-" for any name of standard output. NULL if it is absent. */
const char *kti_output_path(const struct kti_call *call);

/* "-" is the command's own output, unless that is JSON. An input is refused, here and again on
 * closing. A file that is replaced keeps its permissions, less those that an input lacks. */
KTI_CHECKED struct kti_error *kti_output_open(struct kti_call *call, const char *path,
					      enum kti_contents contents,
					      struct kti_output *output);
/* Append text to a file, in place. The file loses any permission that an input lacks. */
KTI_CHECKED struct kti_error *kti_output_append(struct kti_call *call, const char *path,
						struct kti_output *output);

/* Keep the file, unless there is an error, which is passed on, or the user has interrupted. */
KTI_CHECKED struct kti_error *kti_output_close(struct kti_call *call, struct kti_output *output,
					       struct kti_error *err);

/* Close the file, and emit a row with its `path` and the `count` of the things in it. */
KTI_CHECKED struct kti_error *kti_output_finish(struct kti_call *call, struct kti_output *output,
						size_t count, const char *things);

/* For the handler of a signal that ends the process: remove what is being written. */
void kti_output_abandon(void);

/* Write a whole file, and emit no row. */
KTI_CHECKED struct kti_error *kti_output_bytes(struct kti_call *call, const char *path,
					       struct kti_cursor bytes);

#endif
