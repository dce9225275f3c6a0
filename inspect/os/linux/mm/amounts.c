#include "inspect/os/linux/mm/amounts.h"

#include "inspect/os/linux/lib/wiped.h"
#include "inspect/os/linux/mm/zones.h"

#define MAX_HSTATES 32
#define MAX_SWAP_AREAS 32
#define MAX_SWAP_SPACES (1 << 20)

uint64_t kti_linux_counted(struct kti_query *q, const char *counter)
{
	return kti_linux_pages_to_bytes(q, kti_linux_vmstat(q, counter));
}

uint64_t kti_linux_pages_in(struct kti_query *q, const char *name)
{
	return kti_linux_pages_to_bytes(q, kti_read(q, kti_global(q, name, "unsigned long"), ""));
}

uint64_t kti_linux_some_pages_in(struct kti_query *q, const char *name)
{
	return kti_linux_pages_to_bytes(
		q, kti_linux_read_intact(q, kti_global(q, name, "unsigned long"), ""));
}

/* The first elements of an array, whose number a variable holds. */
static struct kti_iterator *first_of(struct kti_query *q, struct kti_object array,
				     const char *counter, uint64_t most)
{
	uint64_t count = kti_read(q, kti_global(q, counter, "unsigned int"), "");

	if (count > most)
		kti_raise(q, KTI_ECORRUPT, "%s is %" PRIu64, counter, count);
	return kti_elements(q, array, count);
}

uint64_t kti_linux_mem_total(struct kti_query *q)
{
	uint64_t total = kti_linux_pages_in(q, kti_program_symbol(q->program, "_totalram_pages")
						       ? "_totalram_pages"
						       : "totalram_pages");

	if (!total)
		kti_raise(q, KTI_ECORRUPT, "the dump is damaged: it counts no pages of RAM");
	return total;
}

/* The kernel expects to keep half of each kind of cache, or the low watermark if that is less. */
uint64_t kti_linux_mem_available(struct kti_query *q)
{
	uint64_t caches[] = { kti_linux_counted(q, "NR_ACTIVE_FILE") +
				      kti_linux_counted(q, "NR_INACTIVE_FILE"),
			      kti_linux_counted(q, "NR_SLAB_RECLAIMABLE") +
				      kti_linux_counted(q, "NR_KERNEL_MISC_RECLAIMABLE") };
	uint64_t bytes = kti_linux_counted(q, "NR_FREE_PAGES"),
		 reserve = kti_linux_some_pages_in(q, "totalreserve_pages");
	uint64_t page = kti_linux_pages_to_bytes(q, 1), low = 0;

	KTI_FOR(q, zone, kti_linux_zones(q))
		low += kti_linux_watermark(q, zone, "WMARK_LOW");
	for (size_t i = 0; i < KTI_COUNT(caches); i++)
		bytes += caches[i] - page * KTI_MIN(caches[i] / page / 2, low);
	return bytes - KTI_MIN(reserve, bytes);
}

struct kti_iterator *kti_linux_cached_inodes(struct kti_query *q, struct kti_object superblock)
{
	return kti_named(kti_list(q, kti_member(q, superblock, "s_inodes"), "inode", "i_sb_list"),
			 "a file system's inodes");
}

/* Before it had a counter, the swap cache was the sum of each area's address spaces. */
uint64_t kti_linux_swap_cached(struct kti_query *q)
{
	if (kti_linux_has_vmstat(q, "NR_SWAPCACHE") ||
	    !kti_program_symbol(q->program, "swapper_spaces"))
		return kti_linux_counted(q, "NR_SWAPCACHE");

	struct kti_object counts = kti_global(q, "nr_swapper_spaces", "unsigned int []");
	struct kti_object areas = kti_global(q, "swapper_spaces", "struct address_space *[]");
	uint64_t pages = 0;

	KTI_FOR(q, spaces, first_of(q, areas, "nr_swapfiles", MAX_SWAP_AREAS)) {
		uint64_t count = kti_read(q, kti_element(q, counts, KTI_KEY(spaces)), "");

		if (count > MAX_SWAP_SPACES)
			kti_raise(q, KTI_ECORRUPT, "it has %" PRIu64 " address spaces", count);
		for (uint64_t i = 0; i < count && !q->error; i++)
			pages += kti_read(q, kti_element(q, spaces, i), "nrpages");
	}
	return kti_linux_pages_to_bytes(q, pages);
}

struct kti_iterator *kti_linux_hstates(struct kti_query *q)
{
	return kti_program_symbol(q->program, "hstates")
		       ? first_of(q, kti_global(q, "hstates", "struct hstate []"),
				  "hugetlb_max_hstate", MAX_HSTATES)
		       : NULL;
}

uint64_t kti_linux_huge_page_size(struct kti_query *q, struct kti_object hstate)
{
	uint64_t size = kti_linux_pages_to_bytes(q, 1) << kti_read(q, hstate, "order") % 64;

	if (!size || (size + kti_read(q, hstate, "mask")) << (64 - 8 * q->program->arch->word_size))
		kti_raise(q, KTI_ECORRUPT, "the size of its huge pages is corrupt");
	return size;
}

uint64_t kti_linux_percpu_bytes(struct kti_query *q)
{
	return kti_linux_some_pages_in(q, "pcpu_nr_populated") *
	       kti_linux_read_intact(q, kti_global(q, "pcpu_nr_units", "int"), "");
}

struct kti_iterator *kti_linux_swap_areas(struct kti_query *q)
{
	return kti_targets(q, first_of(q, kti_global(q, "swap_info", "struct swap_info_struct *[]"),
				       "nr_swapfiles", MAX_SWAP_AREAS));
}
