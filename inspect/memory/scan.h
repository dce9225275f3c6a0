/* Finds a run of bytes in memory that has holes. */
#ifndef KTI_MEMORY_SCAN_H
#define KTI_MEMORY_SCAN_H

#include "inspect/memory/paging.h"

#define KTI_MAX_PATTERN 4096

struct kti_memory_scan {
	struct kti_memory *memory;
	/* The page tables of `memory`, by which large holes are skipped. May be NULL. */
	const struct kti_paging *paging;
	const void *pattern;
	size_t len, alignment; /* neither is 0 */
	/* Returns false to end the scan. */
	bool (*found)(struct kti_memory_scan *scan, uint64_t address);
	/* Called for each range that cannot be read. It owns the error. */
	void (*missed)(struct kti_memory_scan *scan, uint64_t size, struct kti_error *why);
};

/* From `first` to `last`, and including both. Returns false if it was ended or interrupted. */
bool kti_memory_scan(struct kti_memory_scan *scan, uint64_t first, uint64_t last);

#endif
