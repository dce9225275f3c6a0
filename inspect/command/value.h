/* A command's answer: a tree of fields, which is printed as JSON or shown as text. */
#ifndef KTI_VALUE_H
#define KTI_VALUE_H

#include "inspect/base/alloc.h"

enum kti_value_kind {
	KTI_NULL,
	KTI_TRUTH,
	KTI_UNSIGNED,
	KTI_SIGNED,
	KTI_ADDRESS,
	KTI_REAL,
	KTI_TEXT,
	KTI_LIST,
	KTI_RECORD,
};

struct kti_value {
	enum kti_value_kind kind;
	const char *key;    /* in a record */
	uint8_t spare_bits; /* how many of the top bits of `number` only extend its sign */
	uint64_t number;
	double real;
	const char *text;   /* not copied */
	const char *remark; /* for people, such as the symbol at an address; not in JSON */

	struct kti_arena *arena;
	struct kti_value *first, *last, *next;
	size_t count;
};

struct kti_value *kti_row(struct kti_arena *arena);

/* Each appends a child to a record or, ignoring the key, to a list, and returns it. */
struct kti_value *kti_put(struct kti_value *parent, const char *key, enum kti_value_kind kind,
			  uint64_t number);
/* NULL becomes null. */
struct kti_value *kti_put_text(struct kti_value *parent, const char *key, const char *text);
/* A negative number becomes null. */
struct kti_value *kti_put_known(struct kti_value *parent, const char *key, int64_t number);

/* A record's field. One that it lacks reads as null, as do the fields of null. */
const struct kti_value *kti_get(const struct kti_value *record, const char *key);
/* A field's text, or `otherwise` if it is null. */
const char *kti_get_text(const struct kti_value *record, const char *key, const char *otherwise);

#endif
