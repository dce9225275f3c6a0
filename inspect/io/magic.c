#include "inspect/io/magic.h"

#include <string.h>

const struct kti_magic *kti_find_magic(struct kti_cursor head, const struct kti_magic *list)
{
	for (; list->name; list++)
		if (head.left >= list->offset + list->len &&
		    !memcmp(head.at + list->offset, list->bytes, list->len))
			return list;
	return NULL;
}

const char *kti_name_by_magic(struct kti_cursor head, const struct kti_magic *list)
{
	const struct kti_magic *found = kti_find_magic(head, list);

	return found ? found->name : NULL;
}
