#include "inspect/os/linux/lib/scoped.h"

#include <string.h>

#include "inspect/debug/object/finder.h"

const char *kti_linux_scoped(struct kti_query *q, const char *scoped)
{
	const char *tag = strrchr(scoped, ':') + 1;
	struct kti_type *type = NULL;

	if (!q->error)
		kti_check(q, kti_find_type(q->program, KTI_QUICK, KTI_STRUCT, tag, &type));
	return type ? tag : scoped;
}
