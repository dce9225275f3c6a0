#include "inspect/kernel/explorer.h"

#include "inspect/kernel/linux/linux.h"

static void extent(struct kti_target *target, struct kti_arena *arena, kti_spans *spans)
{
	KTI_EACH(range, &kti_linux_of(&target->program)->core->ranges)
		*KTI_PUSH(arena, spans) = *range;
}

const struct kti_explorer kti_linux_explorer = { .extent = extent };
