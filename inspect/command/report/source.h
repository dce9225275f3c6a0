/* The lines of source around a crash's frames. A report is sent to others, and its target may have
 * come from them, so this is strict about which files it reads. */
#ifndef KTI_REPORT_SOURCE_H
#define KTI_REPORT_SOURCE_H

#include "inspect/command/command.h"

/* Append a record with `file`, `line`, `first`, `lines` and `newer` for each position in the
 * target's panics, and in the stacks of threads that wait or are waited for, that is in the folder
 * `tree`, which is a real path. Returns how many are not. */
size_t kti_put_sources(struct kti_value *list, struct kti_target *target, const char *tree);

#endif
