/* Iterators over linked lists and trees. Each checks a node's links before it trusts them. */
#ifndef KTI_LIST_H
#define KTI_LIST_H

#include "inspect/debug/object/iterator.h"

/* Each `struct tag` whose `member` is on the circular list, following `next` from `head` back to
 * it. Every link is checked against `prev`, by which it also finds the entries that a bad link
 * hides. */
struct kti_iterator *kti_list(struct kti_query *q, struct kti_object head, const char *tag,
			      const char *member);

/* The same for Linux's hlist_head or hlist_nulls_head. */
struct kti_iterator *kti_hlist(struct kti_query *q, struct kti_object head, const char *tag,
			       const char *member);

/* Each `struct tag` from the one that `first` points to, by its pointer `next`, up to NULL. */
struct kti_iterator *kti_chain(struct kti_query *q, struct kti_object first, const char *tag,
			       const char *next);

/* In order, each entry of the red-black tree whose top node `root` points to. A bad link costs only
 * what is below it. */
struct kti_iterator *kti_rbtree(struct kti_query *q, struct kti_object root, const char *tag,
				const char *member);

/* In order of index, which is the key, the `entry` that each pointer of an xarray or a maple tree
 * leads to. What is no pointer is left out. A bad node costs only what is below it. */
struct kti_iterator *kti_radix(struct kti_query *q, struct kti_object tree, struct kti_type *entry);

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
struct kti_shape kti_shape_of(struct kti_query *q, const char *tag, const char *member);

/* As kti_list, for any shape of entry. */
struct kti_iterator *kti_circular(struct kti_query *q, struct kti_object head,
				  struct kti_shape shape);
/* A list that ends with NULL, or a tree if the shape has a `right`. `first` is a pointer. */
struct kti_iterator *kti_nodes(struct kti_query *q, struct kti_object first,
			       struct kti_shape shape);

#endif
