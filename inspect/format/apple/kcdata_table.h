/* Every type of kcdata that XNU has, as of xnu-11417. */
#ifndef KTI_KCDATA_TABLE_H
#define KTI_KCDATA_TABLE_H

#include "inspect/format/apple/kcdata_types.h"

/* `layout` is a series of words, with no gaps between the fields. A scalar such as u64 holds for
 * the names after it, each perhaps with [COUNT] or []. A bare type's one field is called `value`. A
 * buffer or a container has no fields. */
struct kti_kcdata_row {
	uint32_t number;
	enum kti_kcdata_shape shape;
	const char *name, *layout;
};

/* The last row has a NULL name. */
extern const struct kti_kcdata_row kti_kcdata_table[];

#endif
