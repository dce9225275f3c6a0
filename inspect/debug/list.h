/* The one bounded walk over a circular linked list. */
#ifndef KTI_LIST_H
#define KTI_LIST_H

#include "inspect/debug/object.h"

typedef KTI_VECTOR(struct kti_object) kti_objects;

/* Append each `struct tag` whose `member` is on the list, following the links called `next` from
 * `head` back to it. If a link is bad, it follows `prev` from the other end to save what it can,
 * and fails with a message that names the node. */
KTI_CHECKED struct kti_error *kti_list_collect(struct kti_object head, const char *tag,
					       const char *member, struct kti_arena *arena,
					       kti_objects *found);

#endif
