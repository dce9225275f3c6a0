/* Expressions over a row's keys, for `where` and `sort`. They are C's, with these differences:
 *
 * - Null is unknown, as in SQL. It spreads through operators, except that && and || decide without
 *   it if they can, and `key == null` tests for it.
 * - Integers compare by value, whatever their sign, and texts compare with all six operators.
 * - `list.key` is the list of that key in each element. A list matches if any element does, and
 *   `sizeof list` is its length.
 * - A key that only some of a column's records have is null in the rest.
 * - What rows have no meaning for, such as &name, $name or a cast, is asked of the program. */
#ifndef KTI_PIPELINE_FORMULA_H
#define KTI_PIPELINE_FORMULA_H

#include "inspect/lang/expr.h"
#include "inspect/model/value.h"

/* A key after a dot. Records of one column can differ in their keys, as events' arguments do. */
struct kti_inner_key {
	const struct kti_syntax *node;
	const char *complaint; /* about the first record, until one has the key */
};

struct kti_formula {
	struct kti_arena *arena;
	KTI_VECTOR(struct kti_inner_key) inner_keys;
	const struct kti_syntax *tree;
	struct kti_expr expr; /* its program is NULL if the target has none */
};

void kti_formula_parse(struct kti_query *q, struct kti_formula *formula, const char *text);

/* Fail, with a list of the keys, if the formula names one that neither the row nor its columns
 * have. */
void kti_formula_check(struct kti_query *q, const struct kti_formula *formula,
		       const struct kti_value *row);
/* After the last row: fail if the formula names a key after a dot that no record had. */
void kti_formula_check_inner(struct kti_query *q, const struct kti_formula *formula);

/* Integers come in a form in which kti_value_compare orders them by value. */
struct kti_value kti_formula_run(struct kti_query *q, struct kti_formula *formula,
				 const struct kti_value *row);

/* As kti_get, for a key that the record's columns may lack. */
const struct kti_value *kti_field_of(const struct kti_value *record, const char *key);

/* False for null, for 0, and for a text or a list that is empty. */
bool kti_is_true(const struct kti_value *value);

#endif
