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

enum kti_unit {
	KTI_NO_UNIT,
	KTI_IN_BYTES,
	KTI_IN_NS,
	KTI_IN_UNIX_SECONDS,
};

/* One key of a command's rows. Declare it as in { "size", KTI_AS_BYTES }. */
struct kti_column {
	const char *key;
	enum kti_value_kind kind;
	enum kti_unit unit;
	const char *help;  /* a phrase, if the key does not say it all */
	const char *title; /* in a table; by default the key in capitals, without "_ns" */
	size_t width; /* in a table, with the gap after it; by default it fits the first rows */
	const struct kti_column *fields; /* of a record, or of the records in a list; may be NULL */
	bool json_only;
	bool best_effort; /* a sound dump may lack it, so a failed read is no damage */
};

#define KTI_AS_TEXT .kind = KTI_TEXT
#define KTI_AS_NUMBER .kind = KTI_UNSIGNED
#define KTI_AS_SIGNED .kind = KTI_SIGNED
#define KTI_AS_REAL .kind = KTI_REAL
#define KTI_AS_ADDRESS .kind = KTI_ADDRESS
#define KTI_AS_BOOLEAN .kind = KTI_TRUTH
#define KTI_AS_LIST .kind = KTI_LIST
#define KTI_AS_RECORD .kind = KTI_RECORD
#define KTI_AS_ANY .kind = KTI_NULL /* not for a view */
#define KTI_AS_BYTES .kind = KTI_UNSIGNED, .unit = KTI_IN_BYTES
#define KTI_AS_DURATION .kind = KTI_UNSIGNED, .unit = KTI_IN_NS
#define KTI_AS_SIGNED_DURATION .kind = KTI_SIGNED, .unit = KTI_IN_NS
#define KTI_AS_DATE .kind = KTI_UNSIGNED, .unit = KTI_IN_UNIX_SECONDS

/* An array of columns ends with one that has no key. */
#define KTI_COLUMNS(...) ((const struct kti_column[]){ __VA_ARGS__, { 0 } })

/* NULL if none has that key. `columns` may be NULL. */
const struct kti_column *kti_column_find(const struct kti_column *columns, const char *key);

struct kti_value {
	enum kti_value_kind kind;
	const char *key;    /* in a record */
	uint8_t spare_bits; /* how many of the top bits of `number` only extend its sign */
	uint64_t number;
	double real;
	const char *text;   /* not copied */
	const char *remark; /* for people, such as the symbol at an address; not in JSON */
	const struct kti_column
		*columns; /* of a row that has been passed to a sink, or a record in it */

	struct kti_arena *arena;
	struct kti_value *first, *last, *next;
	size_t count;
};

/* An empty record, and an empty list. */
struct kti_value *kti_row(struct kti_arena *arena);
struct kti_value *kti_value_list(struct kti_arena *arena);
/* A copy that shares nothing with the original, not even its text. */
struct kti_value *kti_value_copy(struct kti_arena *arena, const struct kti_value *value);
/* As strcmp, for two values of one column. Null is the least, and lists go by their length. */
int kti_value_compare(const struct kti_value *a, const struct kti_value *b);

/* Each appends a child to a record or, ignoring the key, to a list, and returns it. */
struct kti_value *kti_put(struct kti_value *parent, const char *key, enum kti_value_kind kind,
			  uint64_t number);
/* NULL becomes null. */
struct kti_value *kti_put_text(struct kti_value *parent, const char *key, const char *text);
/* A negative number becomes null. */
struct kti_value *kti_put_known(struct kti_value *parent, const char *key, int64_t number);

/* A record's field, or NULL. */
const struct kti_value *kti_find(const struct kti_value *record, const char *key);
/* A field that the record lacks reads as null, as do the fields of null. But if the record has
 * columns, a key that is not among them is a mistake in the program, and aborts. */
const struct kti_value *kti_get(const struct kti_value *record, const char *key);
/* A field's text, or `otherwise` if it is null. */
const char *kti_get_text(const struct kti_value *record, const char *key, const char *otherwise);

#endif
