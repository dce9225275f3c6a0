#include "inspect/kernel/probes.h"

#include <string.h>

#include "inspect/kernel/kt/kt.h"

#define MAX_BYTES ((uint64_t)1 << 30)
#define MAX_CPUS 32768

struct kti_error *kti_probing_find(struct kti_target *target, struct kti_probing *probing)
{
	struct kti_error *err = NULL;

	*probing = (struct kti_probing){ 0 };
	if (strcmp(target->kernel, "kt") != 0)
		return kti_error(KTI_EFAILED, "only a kernel that links libkt has probes");
	if (kti_kt_facility(kti_kt_of(target), "kt_probing", &probing->root, &err) || err)
		return err;
	return kti_error(KTI_ENOTFOUND,
			 "the kernel has no probes: it has not called kt_probe_init");
}

static struct kti_cursor read_part(struct kti_object object, const char *pointer, uint64_t size,
				   struct kti_arena *arena, struct kti_error **err)
{
	if (size > MAX_BYTES)
		kti_fail(err, kti_error(KTI_ECORRUPT, "they claim %" PRIu64 " bytes", size));
	return kti_read_bytes(object.program, kti_read(object, pointer, err), *err ? 0 : size,
			      arena, err);
}

struct kti_error *kti_probing_script(const struct kti_probing *probing, struct kti_arena *arena,
				     struct kti_cursor *script)
{
	struct kti_error *err = NULL;

	if (kti_read(probing->root, "state", &err) == KT_SCRIPT_NONE && !err)
		return kti_error(KTI_ENOTFOUND, "the kernel has run no script");
	*script = read_part(probing->root, "script", kti_read(probing->root, "script_size", &err),
			    arena, &err);
	return kti_error_wrap(err, "the script");
}

struct kti_error *kti_probing_news(struct kti_probing *probing, size_t map_count,
				   struct kti_arena *arena, struct kti_probe_news *news)
{
	struct kti_error *err = NULL;
	struct kti_object root = probing->root, ring = kti_member(root, "ring", &err);
	struct kti_ring_mark mark = { .number = probing->next_record,
				      .position = probing->next_position };
	struct kti_ring found = { 0 };

	*news = (struct kti_probe_news){ .state = (enum kt_probe_state)kti_read(root, "state",
										&err) };
	news->exit_status = (int64_t)kti_read(root, "exit_status", &err);
	for (size_t i = 0; i < KT_DROPS; i++)
		news->drops[i] =
			kti_read(kti_element(kti_member(root, "drops", &err), i, &err), "", &err);
	for (size_t i = 0; i < map_count; i++)
		news->generations[i] = (uint32_t)kti_read(
			kti_element(kti_member(root, "generations", &err), i, &err), "", &err);
	if (!err)
		err = kti_ring_read(ring, &mark, arena, &found);
	KTI_EACH(record, &found.records) {
		*KTI_PUSH(arena, &news->records) = record->words;
		news->lost += record->lost_before;
	}
	probing->next_record = mark.number;
	probing->next_position = mark.position;
	return kti_error_wrap(err, "the script's records");
}

uint64_t kti_probing_figure(const struct kti_probing *probing, const char *name)
{
	struct kti_error *err = NULL;
	uint64_t figure = kti_read(probing->root, name, &err);

	return kti_succeeded(err) ? figure : 0;
}

struct kti_error *kti_probing_aggregations(const struct kti_probing *probing,
					   struct kti_arena *arena, kti_cursors *cpus)
{
	struct kti_error *err = NULL;
	uint64_t count = kti_read(probing->root, "cpu_count", &err);

	for (uint64_t cpu = 0; cpu < KTI_MIN(count, MAX_CPUS) && !err; cpu++) {
		struct kti_object heap =
			kti_member(kti_element(kti_member(probing->root, "cpus", &err), cpu, &err),
				   "aggregations", &err);

		*KTI_PUSH(arena, cpus) =
			read_part(heap, "words", 8 * kti_read(heap, "used", &err), arena, &err);
	}
	return kti_error_wrap(err, "the script's aggregations");
}
