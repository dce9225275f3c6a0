/* The layouts of kcdata's items: those of XNU, and those that a buffer defines for itself. */
#ifndef KTI_KCDATA_TYPES_H
#define KTI_KCDATA_TYPES_H

#include "inspect/base/cursor.h"

/* What a field holds, numbered as in a definition. The last two are ours, and show in hex. */
enum kti_kcdata_scalar {
	KTI_KC_CHAR = 1,
	KTI_KC_I8,
	KTI_KC_U8,
	KTI_KC_I16,
	KTI_KC_U16,
	KTI_KC_I32,
	KTI_KC_U32,
	KTI_KC_I64,
	KTI_KC_U64,
	KTI_KC_X32,
	KTI_KC_X64,
};

struct kti_kcdata_field {
	const char *name;
	enum kti_kcdata_scalar scalar;
	size_t offset, size; /* the size of one element */
	bool is_array;
	size_t count; /* 0 for an array that takes the rest of the item */
};

struct kti_kcdata_type {
	uint32_t number;
	const char *name;
	enum kti_kcdata_shape {
		KTI_KC_STRUCTURE,
		KTI_KC_BARE,     /* shown as the value of its only field */
		KTI_KC_MERGED,   /* its fields belong to its container */
		KTI_KC_LABELLED, /* its first field is the name of its second */
	} shape;
	KTI_VECTOR(struct kti_kcdata_field) fields;
};

/* A type that XNU does not have is a list of bytes, named after its number. */
const struct kti_kcdata_type *kti_kcdata_type(uint32_t number, struct kti_arena *arena);

/* From the payload of a definition. NULL if that is corrupt. */
const struct kti_kcdata_type *kti_kcdata_define(struct kti_cursor payload, struct kti_arena *arena);

/* The scalar's type, as C spells it. */
const char *kti_kcdata_scalar_name(enum kti_kcdata_scalar scalar);
bool kti_kcdata_is_signed(enum kti_kcdata_scalar scalar);

#endif
