/* Sends one command's output where its statement says. */
#ifndef KTI_SINK_H
#define KTI_SINK_H

#include "inspect/command/line.h"
#include "inspect/command/output.h"
#include "inspect/front/terminal.h"

struct kti_open_sink {
	struct kti_terminal terminal;
	struct kti_call writer; /* owns `output`, which outlives the command's own call */
	struct kti_output output;
};

/* A file that the target is read from is refused. */
KTI_CHECKED struct kti_error *kti_sink_open(struct kti_open_sink *sink, struct kti_target *target,
					    const struct kti_statement *statement, bool may_page);

/* Call this after kti_terminal_close. Without `keep`, a file that was to be replaced stays as it
 * was. */
KTI_CHECKED struct kti_error *kti_sink_close(struct kti_open_sink *sink, bool keep);

#endif
