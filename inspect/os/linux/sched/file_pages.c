#include "inspect/os/linux/sched/file_pages.h"

#include "inspect/os/linux/mm/page.h"

#define HUGETLBFS_MAGIC 0x958458f6
#define TAG_BITS 3
#define INTERNAL 2
#define LAST_MARKER 4096
#define MAX_DEPTH 32

/* What an xarray has at an index; 0 unless that is a pointer. */
static uint64_t load(struct kti_query *q, struct kti_object array, uint64_t index)
{
	uint64_t entry = kti_read(q, array, "xa_head");

	for (int depth = 0; (entry & TAG_BITS) == INTERNAL && entry > LAST_MARKER; depth++) {
		struct kti_object node = kti_struct_at(q, "xa_node", entry - INTERNAL);
		struct kti_object slots = kti_member(q, node, "slots");
		uint64_t count = kti_type_strip(slots.type)->length;

		if (depth == MAX_DEPTH || !count) {
			kti_raise(q, KTI_ECORRUPT, "the file's tree of pages is corrupt");
			return 0;
		}
		entry = kti_read(
			q,
			kti_element(q, slots, (index >> (kti_read(q, node, "shift") & 63)) % count),
			"");
		/* The later slots of a large folio have the number of its first. */
		if ((entry & TAG_BITS) == INTERNAL && entry >> 2 < count)
			entry = kti_read(q, kti_element(q, slots, entry >> 2), "");
	}
	return entry & TAG_BITS ? 0 : entry;
}

/* The page must say itself that it is that one of that file. */
static bool find_page(struct kti_query *q, struct kti_object mapping, uint64_t index,
		      uint64_t *physical)
{
	uint64_t entry = load(q, kti_member(q, mapping, "i_pages"), index), pfn;

	if (!entry)
		return false;

	struct kti_object head = kti_linux_head_page(q, kti_struct_at(q, "page", entry));

	if (!kti_linux_pfn_of(q, head.address, &pfn))
		return false;
	pfn += index - kti_read(q, head, "index|__folio_index");
	*physical = pfn * kti_linux_of(q->program)->page_size;

	struct kti_object page = kti_linux_page(q, *physical);

	return page.address && kti_linux_head_page(q, page).address == head.address &&
	       kti_read(q, head, "mapping") == mapping.address &&
	       kti_linux_page_has(q, head, kti_constant(q, "PG_uptodate"));
}

bool kti_linux_read_cached(struct kti_query *q, struct kti_object file, uint64_t offset,
			   void *buffer, size_t len)
{
	const struct kti_linux *kernel = kti_linux_of(q->program);
	struct kti_object mapping = kti_follow(q, file, "f_mapping");

	/* hugetlbfs has counted its indexes in two units. */
	if (kti_read(q, mapping, "host.i_sb.s_magic") == HUGETLBFS_MAGIC)
		return false;
	for (size_t done = 0, step; done < len && !q->error; done += step) {
		uint64_t within = (offset + done) % kernel->page_size, physical;

		step = KTI_MIN(len - done, kernel->page_size - within);
		if (!find_page(q, mapping, (offset + done) / kernel->page_size, &physical))
			return false;
		kti_check(q, kti_memory_read(kernel->paging.physical, physical + within,
					     (char *)buffer + done, step, NULL));
	}
	return !q->error;
}
