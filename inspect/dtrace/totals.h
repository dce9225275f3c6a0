/* An aggregation's rows, added up over the CPUs. */
#ifndef KTI_TOTALS_H
#define KTI_TOTALS_H

#include "inspect/dtrace/datum.h"
#include "inspect/model/probes.h"

struct kti_total {
	kti_data keys;
	const char *identity; /* the same for equal keys */
	int64_t value;        /* for avg, the sum */
	uint64_t count;
	KTI_VECTOR(struct kti_bucket {
		uint64_t index;
		int64_t count;
	}) buckets; /* in order */
	long double rank;
};

typedef KTI_VECTOR(struct kti_total) kti_totals;

/* clear() and trunc() end a generation of an aggregation. The kernel keeps the current generation,
 * and the host what is left of the earlier ones. */
struct kti_aggregation {
	const struct kt_script_map *map;
	unsigned index;
	struct kti_arena arena;
	kti_totals earlier;
	uint32_t generation; /* the first that is not in `earlier` */
	int64_t divisor;
	bool was_printed;
};

/* The aggregation's rows up to the end of that generation, in the order in which they are shown. */
KTI_CHECKED struct kti_error *kti_totals_of(const struct kti_aggregation *aggregation,
					    uint32_t generation, const kti_cursors *cpus,
					    const struct kti_decoder *decoder, kti_totals *totals);
/* Sort by value, whatever the script's options say. */
void kti_totals_sort(kti_totals *totals);

/* Make these rows all that is left of the generations up to that one. */
void kti_totals_keep(struct kti_aggregation *aggregation, uint32_t generation,
		     const struct kti_total *rows, size_t count, bool clears);

/* What is shown for a row that is no histogram. */
int64_t kti_total_value(const struct kti_aggregation *aggregation, const struct kti_total *total);
/* The value by which a bucket is known. lquantize's first is for all below its second. */
int64_t kti_bucket_value(const struct kt_script_map *map, uint64_t index);
uint64_t kti_last_bucket(const struct kt_script_map *map);

#endif
