/* Splits a script into statements, and those into words. It runs nothing and prints nothing. */
#ifndef KTI_LINE_H
#define KTI_LINE_H

#include "inspect/command/registry.h"

typedef KTI_VECTOR(const char *) kti_words;

struct kti_statement {
	kti_words words; /* the command's name first; there are none if it is blank */
	/* Only the front end redirects output. Other callers refuse all but KTI_TO_SCREEN. */
	enum kti_sink {
		KTI_TO_SCREEN,
		KTI_TO_SHELL,
		KTI_TO_FILE,
		KTI_TO_END_OF_FILE,
	} sink;
	const char *destination; /* the shell's command, or the file */
	bool has_c_operator;     /* a | or > that might have been meant as a sink was left to C */
};

/* Take what comes before the next ';' or newline that is not quoted. *script moves past it even
 * after a failure, which is KTI_EUSAGE. Quotes are removed as a shell would, but a command that
 * takes an expression gets them, since they are C's. So do a pipeline's stages, which stay among
 * the words. */
KTI_CHECKED struct kti_error *kti_take_statement(const char **script, struct kti_arena *arena,
						 struct kti_statement *statement);

/* The command that a text begins with, or NULL. A text that begins with $ is for `print`. */
const struct kti_command *kti_command_of_line(const char *text);

#endif
