/* The bounded walks over linked lists and trees. */
#ifndef KTI_LIST_H
#define KTI_LIST_H

#include "inspect/base/map.h"
#include "inspect/debug/object.h"

typedef KTI_VECTOR(struct kti_object) kti_objects;

/* Append each `struct tag` whose `member` is on the list, following the links called `next` from
 * `head` back to it. Each link is checked against `prev`, by which it also saves what a bad link
 * hides. It then fails with a message that names the node. */
KTI_CHECKED struct kti_error *kti_list_collect(struct kti_object head, const char *tag,
					       const char *member, struct kti_arena *arena,
					       kti_objects *found);

/* The same, in order, for the red-black tree that `root` points to. A bad link costs only what
 * is below it. */
KTI_CHECKED struct kti_error *kti_tree_collect(struct kti_object root, const char *tag,
					       const char *member, struct kti_arena *arena,
					       kti_objects *found);

/* How the nodes of a list or a tree are linked. */
struct kti_shape {
	struct kti_type *entry;
	struct kti_object node; /* its address is its offset in an entry */
	const char *next;       /* the path to its link; in a tree, to its left child */
	const char *right;
	/* A link by which to tell a node from junk, or NULL. In a list it leads to the link that
	 * led here, and in a tree to the parent, with flags in its two low bits. */
	const char *back;
	bool ends_odd; /* an odd link ends the list, as NULL does */
};

/* The shape in which a `struct tag` is linked by its `member`, with no links named. */
struct kti_shape kti_shape_of(struct kti_program *program, const char *tag, const char *member,
			      struct kti_error **err);

/* As kti_list_collect. */
KTI_CHECKED struct kti_error *kti_ring_collect(struct kti_object head, struct kti_shape shape,
					       struct kti_arena *arena, kti_objects *found);
/* For a list that ends with NULL, or for a tree if the shape has a `right`. `first` is a pointer.
 */
KTI_CHECKED struct kti_error *kti_nodes_collect(struct kti_object first, struct kti_shape shape,
						struct kti_arena *arena, kti_objects *found);

/* Fails if a walk has been at that address before, or has met too many nodes. */
KTI_CHECKED struct kti_error *kti_visit_once(struct kti_map *seen, uint64_t address);

#endif
