/* Checks on a target's input files: whether one has shrunk, and who may read them. */
#ifndef KTI_INPUTS_H
#define KTI_INPUTS_H

#include <sys/stat.h>

#include "inspect/model/target.h"

#define KTI_UNREADABLE_INPUT "an input could not be read: it has shrunk, or its disk has failed"

/* Raise SIGBUS if a mapped input has shrunk: the page at its new end reads as zeros, with no fault.
 * `target` may be NULL. */
void kti_target_touch_ends(const struct kti_target *target);

/* The permissions that a file at this real path, and of this group, may have without being more
 * open than any input. What comes from a pipe or a running target is for its owner alone. */
mode_t kti_target_permissions(const struct kti_target *target, const char *path, gid_t group);

#endif
