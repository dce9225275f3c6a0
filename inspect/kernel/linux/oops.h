/* The oopses and panics that Linux describes in its log. */
#ifndef KTI_OOPS_H
#define KTI_OOPS_H

#include "inspect/kernel/target.h"

/* Frames have only the names and offsets that the log gives, and none that it marks with '?'. An
 * oops's first frame is where it faulted, is marked as interrupted, and has the registers that the
 * log gives. */
void kti_oops_parse(const kti_lines *lines, struct kti_arena *arena, kti_panics *found);

/* Whether it is a call to panic(), and not an oops. */
bool kti_oops_is_panic(const struct kti_panic *panic);

#endif
