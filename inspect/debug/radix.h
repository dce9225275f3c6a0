/* Linux's two trees of pointers by index: the xarray and the maple tree. */
#ifndef KTI_RADIX_H
#define KTI_RADIX_H

#include "inspect/debug/list.h"

/* Append the `entry` that each pointer leads to, in the order of the indexes. What is no pointer is
 * left out. A bad node costs only what is below it. */
KTI_CHECKED struct kti_error *kti_radix_collect(struct kti_object tree, struct kti_type *entry,
						struct kti_arena *arena, kti_objects *found);

#endif
