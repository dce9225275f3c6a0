/* What Linux's adapter knows of its structures and of its physical memory. */
#include "inspect/kernel/linux/explorer.h"

static void extent(struct kti_target *target, struct kti_arena *arena, kti_spans *spans)
{
	KTI_EACH(range, &kti_linux_of(&target->program)->core->ranges)
		*KTI_PUSH(arena, spans) = *range;
}

static struct kti_paging *paging(struct kti_target *target)
{
	struct kti_paging *tables = &kti_linux_of(&target->program)->paging;

	return tables->physical ? tables : NULL;
}

const struct kti_explorer kti_linux_explorer = {
	.walkers = kti_linux_walkers,
	.whatis = kti_linux_whatis,
	.cpus = kti_linux_cpus,
	.extent = extent,
	.paging = paging,
	.aliases = kti_linux_aliases,
	.is_freed = kti_linux_is_freed,
};
