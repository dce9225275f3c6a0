/* The views of every kernel, for `help` and for completion, which need no target. */
#ifndef KTI_OS_VIEWS_H
#define KTI_OS_VIEWS_H

#include "inspect/model/subject.h"

/* Counts through their views, and returns NULL past the last. No two views share a name. */
const struct kti_view *kti_known_view(size_t index);

#endif
