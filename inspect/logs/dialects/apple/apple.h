/* What Apple's panics and its other records of failure have in common. */
#ifndef KTI_APPLE_H
#define KTI_APPLE_H

#include "inspect/logs/logbook.h"

/* Take the release and the architecture from a line that has "Darwin Kernel Version". */
bool kti_apple_take_version(struct kti_logged *report, const char *text, struct kti_arena *arena);

#endif
