/* The oopses, panics and lesser reports that Linux prints in its log, on any architecture. */
#ifndef KTI_OOPS_H
#define KTI_OOPS_H

#include "inspect/logs/logbook.h"

/* Frames have only what the log gives, and none that it marks as unreliable. The first frame of a
 * fault is marked as interrupted. */
extern const struct kti_log_dialect kti_linux_dialect;

/* The reports in a core's log, as they would be found in a text. */
void kti_oops_parse(const kti_lines *lines, struct kti_arena *arena, kti_panics *found);

/* Whether the report is of a call to panic(), and not of an oops. */
bool kti_oops_is_panic(const struct kti_panic *panic);

/* The release that an image says it is, or NULL. */
const char *kti_linux_release_of(struct kti_image *image);

#endif
