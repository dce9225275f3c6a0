/* What a kernel's image adds to the frames of a log. */
#ifndef KTI_SYMBOLS_H
#define KTI_SYMBOLS_H

#include "inspect/logs/logbook.h"

/* Give bare addresses their names, and names their lines and inlined calls, wherever the image is
 * sure to be of the code that ran. The program has the image at its link-time addresses. */
void kti_add_symbols(struct kti_target *target, const struct kti_search_options *options,
		     const struct kti_logged *report, struct kti_stack *stack,
		     struct kti_arena *arena);

/* Some arm64 kernels name a call that ends its function after the next function, at offset 0. Where
 * no image has put that right, leave the frame with no name. */
void kti_drop_misnamed(const struct kti_logged *report, struct kti_stack *stack,
		       struct kti_arena *arena);

#endif
