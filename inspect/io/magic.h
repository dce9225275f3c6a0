/* Telling formats by the bytes near their start. */
#ifndef KTI_MAGIC_H
#define KTI_MAGIC_H

#include "inspect/base/cursor.h"

#define KTI_MAGIC(text) .bytes = (text), .len = sizeof(text) - 1

struct kti_magic {
	const char *name;
	size_t offset;
	const char *bytes;
	size_t len;
	const char *advice; /* for a format that is not read; may be NULL */
};

/* The first of the list that fits, or NULL. The list ends with a zeroed entry. */
const struct kti_magic *kti_find_magic(struct kti_cursor head, const struct kti_magic *list);
const char *kti_name_by_magic(struct kti_cursor head, const struct kti_magic *list);

#endif
