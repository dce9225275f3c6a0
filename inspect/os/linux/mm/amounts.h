/* Amounts of memory, in bytes and as /proc/meminfo has them, and what they are summed over. */
#ifndef KTI_LINUX_AMOUNTS_H
#define KTI_LINUX_AMOUNTS_H

#include "inspect/os/linux/linux.h"

static inline uint64_t kti_linux_pages_to_bytes(struct kti_query *q, uint64_t pages)
{
	return pages * kti_linux_of(q->program)->page_size;
}

/* The pages in a counter of kti_linux_vmstat, and in a variable that is a long. */
uint64_t kti_linux_counted(struct kti_query *q, const char *counter);
uint64_t kti_linux_pages_in(struct kti_query *q, const char *name);
/* The same for a variable that is never 0, and so shows a wiped page. */
uint64_t kti_linux_some_pages_in(struct kti_query *q, const char *name);

uint64_t kti_linux_mem_total(struct kti_query *q);
uint64_t kti_linux_mem_available(struct kti_query *q);
uint64_t kti_linux_swap_cached(struct kti_query *q);
/* With the first chunk, which was set aside at boot and is not in MemTotal. */
uint64_t kti_linux_percpu_bytes(struct kti_query *q);

/* The struct hstate of each size of hugetlb page. */
struct kti_iterator *kti_linux_hstates(struct kti_query *q);
uint64_t kti_linux_huge_page_size(struct kti_query *q, struct kti_object hstate);

/* Each struct swap_info_struct, in use or not. */
struct kti_iterator *kti_linux_swap_areas(struct kti_query *q);
/* Each struct inode of a superblock. */
struct kti_iterator *kti_linux_cached_inodes(struct kti_query *q, struct kti_object superblock);

#endif
