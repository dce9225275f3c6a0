/* A buffer of kcdata as a tree, whose fields are read by name. */
#ifndef KTI_KCDATA_TREE_H
#define KTI_KCDATA_TREE_H

#include "inspect/format/apple/kcdata.h"
#include "inspect/format/apple/kcdata_types.h"

struct kti_kcdata {
	enum {
		KTI_KC_ITEM,
		KTI_KC_ARRAY,
		KTI_KC_DEFINITION,
		KTI_KC_CONTAINER,
		KTI_KC_BUFFER,
	} kind;
	const struct kti_kcdata_type *type; /* for an array, of its elements */
	uint64_t id;                        /* of a container */
	bool has_holes;                     /* some of its children may be lost */
	size_t count;                       /* of elements, which is 1 for an item */
	struct kti_cursor payload;
	struct kti_kcdata *first, *last, *next;
};

/* The buffer begins with its begin item. *root has what survives, also after a failure. */
KTI_CHECKED struct kti_error *kti_kcdata_parse(struct kti_cursor buffer, struct kti_arena *arena,
					       const struct kti_kcdata **root);

/* Below, a node may be NULL, and then has nothing in it. */

/* The first child of that name after `after`, or of all if that is NULL. Never a definition. */
const struct kti_kcdata *kti_kcdata_next(const struct kti_kcdata *parent, const char *name,
					 const struct kti_kcdata *after);

static inline const struct kti_kcdata *kti_kcdata_find(const struct kti_kcdata *parent,
						       const char *name)
{
	return kti_kcdata_next(parent, name, NULL);
}

#define KTI_KCDATA_EACH(child, parent, name)                                            \
	for (const struct kti_kcdata *(child) = kti_kcdata_find(parent, name); (child); \
	     (child) = kti_kcdata_next(parent, name, child))

/* One item, or one element of an array. Its type is NULL if there is no such one. */
struct kti_kcdata_value {
	const struct kti_kcdata_type *type;
	struct kti_cursor bytes;
};

struct kti_kcdata_value kti_kcdata_element(const struct kti_kcdata *node, size_t index);
/* The first element of the first child of that name. */
struct kti_kcdata_value kti_kcdata_get(const struct kti_kcdata *parent, const char *name);

/* A structure grows at its tail, so the cursor is bad if the value is too old to have the field. */
struct kti_cursor kti_kcdata_field_bytes(struct kti_kcdata_value value,
					 const struct kti_kcdata_field *field);
struct kti_cursor kti_kcdata_bytes(struct kti_kcdata_value value, const char *field);
/* The next element of a field's bytes, sign-extended if it is signed. */
uint64_t kti_kcdata_take_number(struct kti_cursor *bytes, const struct kti_kcdata_field *field);
/* `otherwise`, or NULL, if the value lacks the field. An empty text is NULL too. */
uint64_t kti_kcdata_number(struct kti_kcdata_value value, const char *field, uint64_t otherwise);
const char *kti_kcdata_text(struct kti_kcdata_value value, const char *field,
			    struct kti_arena *arena);

#endif
