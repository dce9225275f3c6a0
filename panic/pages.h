/* Which memory a core holds, and in what order: stacks, then buffers and essential pages, then the
 * rest. */
#ifndef KT_PANIC_PAGES_H
#define KT_PANIC_PAGES_H

#include "stub/base/base.h"

/* Call this first, with the world stopped. */
void kt_find_stacks(void);

/* A walk over runs of readable memory. A guard page must be absent from a core, not zeros. */
struct kt_run {
	bool is_minimal; /* Set this, and zero the rest. */

	uint64_t address, size;
	unsigned omission; /* enum kt_omission, or 0 if the core holds it */
	uint64_t hash;     /* of the runs so far, to notice if two walks disagree */

	struct kt_region rest;
	unsigned regions_done, rank;
};

bool kt_run_next(struct kt_run *run);

#endif
