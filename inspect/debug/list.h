/* The bounded walks over a circular linked list, and over a tree. */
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

/* The same, in no order, for the red-black tree that `root` points to. A bad link costs only what
 * is below it. */
KTI_CHECKED struct kti_error *kti_tree_collect(struct kti_object root, const char *tag,
					       const char *member, struct kti_arena *arena,
					       kti_objects *found);

#endif
