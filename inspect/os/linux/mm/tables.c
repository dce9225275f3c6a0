/* The kernel came to count its page tables one level at a time, the top one last. It gives each
 * table that it counts the page type "table", so one process shows which levels are missing. */
#include "inspect/os/linux/mm/tables.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/os/linux/mm/page.h"

struct census {
	struct kti_paging paging;
	size_t levels;   /* how many, from the top down, the kernel does not count */
	bool is_in_slab; /* the top table is smaller than a page */
	uint64_t count, most;
};

static const char *type_at(struct kti_query *q, uint64_t physical)
{
	return kti_linux_page_type(q, kti_linux_head_page(q, kti_linux_page(q, physical)));
}

static bool enter(struct kti_query *q, struct census *census, struct kti_object mm)
{
	uint64_t top = kti_read(q, mm, "pgd");

	return !q->error &&
	       kti_check(q, kti_paging_init_user(&census->paging, &kti_linux_of(q->program)->paging,
						 top));
}

/* False if this process does not have a table at each level above the lowest. */
static bool find_levels(struct kti_query *q, struct census *census, struct kti_object mm)
{
	struct kti_page_walk walk;

	if (!enter(q, census, mm))
		return false;
	kti_error_free(kti_paging_walk(&census->paging, kti_read(q, mm, "start_stack"), &walk));
	if (walk.level_count + 1 < census->paging.mmu.level_count)
		return false;
	census->is_in_slab = !strcmp(type_at(q, census->paging.root), "slab");
	for (census->levels = 0;
	     census->levels + 1 < census->paging.mmu.level_count &&
	     strcmp(type_at(q, walk.levels[census->levels].address), "table") != 0;)
		census->levels++;
	return true;
}

/* Count the uncounted tables below one. `depth` is 1 for the top table. */
/* NOLINTNEXTLINE(misc-no-recursion): once for each level */
static void count_below(struct kti_query *q, struct census *census, uint64_t table, size_t depth)
{
	const struct kti_mmu *mmu = &census->paging.mmu;

	if (depth >= census->levels)
		return;

	unsigned shift = mmu->shifts[mmu->level_count - depth];
	unsigned above = depth > 1 ? mmu->shifts[mmu->level_count - depth + 1]
				   : mmu->address_bits - mmu->maps_both_halves;
	size_t size = mmu->entry_size << (above - shift);
	uint8_t *bytes = kti_alloc(size, 1);

	kti_check(q, kti_memory_read(census->paging.physical, table, bytes, size, NULL));
	for (size_t at = 0; at < size && !q->error; at += mmu->entry_size) {
		uint64_t raw = kti_decode(bytes + at, mmu->entry_size, mmu->big_endian);
		struct kti_page_entry entry =
			raw ? mmu->decode(mmu, raw, shift) : (struct kti_page_entry){ 0 };

		if (!entry.is_present || entry.is_page)
			continue;
		if (++census->count > census->most)
			kti_raise(q, KTI_ECORRUPT, "they are corrupt");
		count_below(q, census, entry.address, depth + 1);
	}
	free(bytes);
}

uint64_t kti_linux_uncounted_tables(struct kti_query *q, const kti_linux_shares *processes)
{
	uint64_t page = kti_linux_of(q->program)->page_size, tops = 0;
	struct census census = { 0 };
	bool are_pairs = true;

	if (!kti_linux_of(q->program)->paging.physical)
		return 0;
	KTI_EACH(process, processes) {
		bool is_found = find_levels(q, &census, process->mm);

		if (kti_worked(q) && is_found)
			break;
	}
	KTI_EACH(process, processes) {
		if (census.levels && enter(q, &census, process->mm)) {
			uint64_t root = census.paging.root;

			/* Page table isolation makes each top table a block of two pages, and only
			 * a block's first page has a reference. */
			are_pairs =
				are_pairs && root % (2 * page) == 0 &&
				!kti_read(q, kti_linux_page(q, root + page), "_refcount.counter");
			tops += !census.is_in_slab;
			census.most = census.count + page / census.paging.mmu.entry_size +
				      kti_read(q, process->mm, "pgtables_bytes.counter") / page;
			count_below(q, &census, root, 1);
		}
		kti_survive(q, "the page tables of the task at 0x%" PRIx64, process->task.address);
	}
	return page * (census.count + (are_pairs ? 2 * tops : tops));
}
