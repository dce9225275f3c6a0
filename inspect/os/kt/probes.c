#include "inspect/model/probes.h"

#include <string.h>

#include "inspect/os/kt/kt.h"

#define MAX_BYTES ((uint64_t)1 << 30)
#define MAX_CPUS 32768

struct kti_error *kti_probing_find(struct kti_target *target, struct kti_probing *probing)
{
	struct kti_query q = kti_query_of(&target->program, &target->program.arena);

	*probing = (struct kti_probing){ 0 };
	if (strcmp(target->kernel, "kt") != 0)
		return kti_error(KTI_EFAILED, "only a kernel that links libkt has probes");
	if (!kti_kt_facility(&q, "kt_probing", &probing->root))
		kti_raise(&q, KTI_ENOTFOUND,
			  "the kernel has no probes: it has not called kt_probe_init");
	return q.error;
}

static struct kti_cursor read_part(struct kti_query *q, struct kti_object object,
				   const char *pointer, uint64_t size)
{
	if (size > MAX_BYTES)
		kti_raise(q, KTI_ECORRUPT, "they claim %" PRIu64 " bytes", size);
	return kti_read_bytes(q, kti_read(q, object, pointer), q->error ? 0 : size);
}

struct kti_error *kti_probing_script(const struct kti_probing *probing, struct kti_arena *arena,
				     struct kti_cursor *script)
{
	struct kti_query q = kti_query_of(probing->root.program, arena);

	if (kti_read(&q, probing->root, "state") == KT_SCRIPT_NONE && !q.error)
		return kti_error(KTI_ENOTFOUND, "the kernel has run no script");
	*script =
		read_part(&q, probing->root, "script", kti_read(&q, probing->root, "script_size"));
	return kti_error_wrap(q.error, "the script");
}

struct kti_error *kti_probing_news(struct kti_probing *probing, size_t map_count,
				   struct kti_arena *arena, struct kti_probe_news *news)
{
	struct kti_query q = kti_query_of(probing->root.program, arena);
	struct kti_object root = probing->root, ring = kti_member(&q, root, "ring");
	struct kti_ring_mark mark = { .number = probing->next_record,
				      .position = probing->next_position };
	struct kti_ring found = { 0 };

	*news = (struct kti_probe_news){ .state =
						 (enum kt_probe_state)kti_read(&q, root, "state") };
	news->exit_status = (int64_t)kti_read(&q, root, "exit_status");
	for (size_t i = 0; i < KT_DROPS; i++)
		news->drops[i] =
			kti_read(&q, kti_element(&q, kti_member(&q, root, "drops"), i), "");
	for (size_t i = 0; i < map_count; i++)
		news->generations[i] = (uint32_t)kti_read(
			&q, kti_element(&q, kti_member(&q, root, "generations"), i), "");
	kti_ring_read(&q, ring, &mark, &found);
	KTI_EACH(record, &found.records) {
		*KTI_PUSH(arena, &news->records) = record->words;
		news->lost += record->lost_before;
	}
	probing->next_record = mark.number;
	probing->next_position = mark.position;
	return kti_error_wrap(q.error, "the script's records");
}

uint64_t kti_probing_figure(const struct kti_probing *probing, const char *name)
{
	struct kti_query q = kti_query_of(probing->root.program, NULL);
	uint64_t figure = kti_read(&q, probing->root, name);

	return kti_succeeded(q.error) ? figure : 0;
}

struct kti_error *kti_probing_aggregations(const struct kti_probing *probing,
					   struct kti_arena *arena, kti_cursors *cpus)
{
	struct kti_query q = kti_query_of(probing->root.program, arena);
	uint64_t count = kti_read(&q, probing->root, "cpu_count");

	for (uint64_t cpu = 0; cpu < KTI_MIN(count, MAX_CPUS) && !q.error; cpu++) {
		struct kti_object heap =
			kti_member(&q, kti_element(&q, kti_member(&q, probing->root, "cpus"), cpu),
				   "aggregations");

		*KTI_PUSH(arena, cpus) =
			read_part(&q, heap, "words", 8 * kti_read(&q, heap, "used"));
	}
	return kti_error_wrap(q.error, "the script's aggregations");
}
