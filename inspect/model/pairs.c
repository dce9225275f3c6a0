#include "inspect/model/pairs.h"

#include <string.h>

/* More open intervals than this are begins that never end, and searching them all would take
 * quadratic time. */
#define MAX_DEPTH 1024

struct kti_strand *kti_strand_of(struct kti_strands *strands, const struct kti_event *event)
{
	uint64_t key = event->tid > 0 ? (uint64_t)event->tid : ~(uint64_t)event->stream->cpu;
	struct kti_strand *strand = kti_map_get(&strands->by_thread, NULL, key);

	if (strand && strand->pid < 0)
		strand->pid = event->pid;
	if (strand)
		return strand;
	strand = *KTI_PUSH(strands->arena, &strands->all) =
		KTI_NEW(strands->arena, struct kti_strand);
	*strand = (struct kti_strand){ .tid = event->tid,
				       .pid = event->pid,
				       .number = strands->all.count };
	kti_map_add(&strands->by_thread, NULL, key, strand);
	return strand;
}

struct kti_begun *kti_strand_find(const struct kti_strand *strand, const struct kti_event *end)
{
	for (size_t depth = 1; depth <= strand->open.count && depth <= MAX_DEPTH; depth++)
		if (!strcmp(strand->open.items[strand->open.count - depth].name,
			    kti_interval_of(end)))
			return &strand->open.items[strand->open.count - depth];
	return NULL;
}

void kti_strand_remove(struct kti_strand *strand, struct kti_begun *begun)
{
	memmove(begun, begun + 1, (size_t)(KTI_LAST(&strand->open) - begun) * sizeof(*begun));
	strand->open.count--;
}
