#include "inspect/kernel/explorer.h"

#include "inspect/kernel/kt/kt.h"

static void extent(struct kti_target *target, struct kti_arena *arena, kti_spans *spans)
{
	KTI_EACH(segment, &kti_kt_of(target)->memory.list)
		*KTI_PUSH(arena, spans) = (struct kti_span){ segment->start, segment->size };
}

const struct kti_explorer kti_kt_explorer = { .extent = extent };
