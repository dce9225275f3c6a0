/* The loaded modules, for `walk`. Their symbols and images are in boot/. */
#include "inspect/os/linux/linux.h"

static struct kti_iterator *modules(struct kti_query *q)
{
	return kti_list(q, kti_global(q, "modules", "struct list_head"), "module", "list");
}

const struct kti_subject kti_linux_modules_subject = {
	.walkers = KTI_WALKERS({ .name = "module",
				 .summary = "loaded modules",
				 .yields = "module",
				 .brief = "name",
				 .all = modules }),
};
