/* The page allocator's NUMA nodes and zones, and the counters of /proc/vmstat. */
#ifndef KTI_LINUX_ZONES_H
#define KTI_LINUX_ZONES_H

#include "inspect/os/linux/linux.h"

/* The struct pglist_data of each online NUMA node, which is the key. */
struct kti_iterator *kti_linux_nodes(struct kti_query *q);
/* Each struct zone that has memory. */
struct kti_iterator *kti_linux_zones(struct kti_query *q);
/* In pages, with any boost. `mark` is an enumerator such as "WMARK_LOW". */
uint64_t kti_linux_watermark(struct kti_query *q, struct kti_object zone, const char *mark);
/* The free pages on a zone's per-CPU lists, which NR_FREE_PAGES leaves out. */
uint64_t kti_linux_pcp_pages(struct kti_query *q, struct kti_object zone);

/* A counter is named by its enumerator, of zones or of nodes, without any "_B" at the end. */

bool kti_linux_has_vmstat(struct kti_query *q, const char *name);
/* The machine's total as /proc shows it, in the counter's own unit. 0 if the kernel has none. */
uint64_t kti_linux_vmstat(struct kti_query *q, const char *name);
/* The same, with the deltas that the CPUs have not yet added to it. */
uint64_t kti_linux_exact_vmstat(struct kti_query *q, const char *name);

#endif
