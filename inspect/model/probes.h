/* What a D script has left in a libkt kernel, running or dead. */
#ifndef KTI_KERNEL_PROBES_H
#define KTI_KERNEL_PROBES_H

#include <kt/abi/probe.h>

#include "inspect/debug/object/object.h"
#include "inspect/model/target.h"

typedef KTI_VECTOR(struct kti_cursor) kti_cursors;

struct kti_probing {
	struct kti_object root;
	uint64_t next_record; /* how far the ring of records has been read */
	uint32_t next_position;
};

struct kti_probe_news {
	enum kt_probe_state state;
	int64_t exit_status;
	uint64_t drops[KT_DROPS]; /* in all */
	kti_cursors records;      /* `records` and `lost` are since the last call */
	uint64_t lost;
	uint32_t generations[KT_PROBE_MAX_MAPS];
};

/* Fails, and says what to do, if the kernel has no probes. */
KTI_CHECKED struct kti_error *kti_probing_find(struct kti_target *target,
					       struct kti_probing *probing);

/* Read the script that is loaded. Fails with KTI_ENOTFOUND if the kernel has never had one. */
KTI_CHECKED struct kti_error *kti_probing_script(const struct kti_probing *probing,
						 struct kti_arena *arena,
						 struct kti_cursor *script);

/* Read what has happened since the last call. After a failure, `news` has the records that could
 * be read. */
KTI_CHECKED struct kti_error *kti_probing_news(struct kti_probing *probing, size_t map_count,
					       struct kti_arena *arena,
					       struct kti_probe_news *news);

/* A number that the kernel keeps of its script: "nested", or the size that it gave for a member of
 * struct kt_script. It is 0 if the kernel does not say. */
uint64_t kti_probing_figure(const struct kti_probing *probing, const char *name);

/* The entries of each CPU's aggregations. */
KTI_CHECKED struct kti_error *kti_probing_aggregations(const struct kti_probing *probing,
						       struct kti_arena *arena, kti_cursors *cpus);

#endif
