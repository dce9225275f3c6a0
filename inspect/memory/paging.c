#include "inspect/memory/paging.h"

static struct kti_error *unmapped(uint64_t address)
{
	return kti_error(KTI_EUNMAPPED, "address 0x%" PRIx64 " is not mapped", address);
}

static bool is_in_range(const struct kti_mmu *mmu, uint64_t address)
{
	if (mmu->maps_both_halves)
		return kti_sign_extend(address, mmu->address_bits) == address;
	return !((address ^ mmu->base) & ~mmu->tag_bits & ~kti_low_bits(mmu->address_bits));
}

bool kti_paging_shows_root(const struct kti_paging *paging, uint64_t address)
{
	struct kti_page_walk walk;

	return paging->physical && kti_succeeded(kti_paging_walk(paging, address, &walk)) &&
	       walk.physical == paging->root;
}

uint64_t kti_paging_untag(const struct kti_paging *paging, uint64_t address)
{
	const struct kti_mmu *mmu = &paging->mmu;

	return is_in_range(mmu, address) ? address ^ ((address ^ mmu->base) & mmu->tag_bits)
					 : address;
}

/* The size of the largest aligned range around the address that is all out of range. */
static uint64_t gap_around(const struct kti_mmu *mmu, uint64_t address)
{
	uint64_t size = (uint64_t)1 << 54;

	while (is_in_range(mmu, address | (size - 1)) || is_in_range(mmu, address & (0 - size)))
		size /= 2;
	return size;
}

static bool is_in_window(const struct kti_paging *paging, uint64_t address,
			 struct kti_page_walk *walk)
{
	size_t count = KTI_COUNT_UP_TO(&paging->windows, address);
	const struct kti_fixed_map *window = count ? &paging->windows.items[count - 1] : NULL;

	if (!window || address - window->start >= window->size)
		return false;
	walk->size = (uint64_t)1 << paging->mmu.page_bits;
	walk->physical = window->physical + (address - window->start);
	walk->user = false;
	return true;
}

struct kti_error *kti_paging_walk(const struct kti_paging *paging, uint64_t address,
				  struct kti_page_walk *walk)
{
	static const char *const names[KTI_MAX_PAGE_LEVELS] = { "pte", "pmd", "pud", "p4d" };
	const struct kti_mmu *mmu = &paging->mmu;
	uint64_t table = paging->root, rest = address & kti_low_bits(mmu->address_bits);

	*walk = (struct kti_page_walk){ .writable = true, .executable = true, .user = true };
	if (is_in_window(paging, address, walk))
		return NULL;
	if (!is_in_range(mmu, address)) {
		walk->size = gap_around(mmu, address);
		return unmapped(address);
	}
	for (size_t level = mmu->level_count; level--;) {
		unsigned shift = mmu->shifts[level];
		uint64_t index = rest >> shift, at = table + index * mmu->entry_size;
		uint8_t bytes[sizeof(uint64_t)];

		rest &= kti_low_bits(shift);
		walk->size = (uint64_t)1 << shift;
		KTI_TRY(kti_error_wrap(
			kti_memory_read(paging->physical, at, bytes, mmu->entry_size, NULL),
			"the page table of 0x%" PRIx64, address));

		uint64_t raw = kti_decode(bytes, mmu->entry_size, mmu->big_endian);
		struct kti_page_entry entry =
			mmu->decode(mmu, mmu->reveal ? mmu->reveal(raw) : raw, shift);
		const char *name = walk->level_count ? names[level] : "pgd";

		walk->levels[walk->level_count++] = (struct kti_page_level){ name, index, at, raw };
		if (!entry.is_present)
			return unmapped(address);
		walk->writable &= entry.writable;
		walk->executable &= entry.executable;
		walk->user &= entry.user;
		table = entry.address;
		if (entry.run_bits)
			walk->size = (uint64_t)1 << entry.run_bits;
		if (entry.is_page)
			break;
	}
	walk->physical = (table & (0 - walk->size)) | (address & (walk->size - 1));
	if (walk->physical >= mmu->prefix_size)
		return NULL;
	walk->size = (uint64_t)1 << mmu->page_bits;
	return kti_error(KTI_EUNMAPPED,
			 "address 0x%" PRIx64 " is in the lowcore, of which each CPU sees its own",
			 address);
}

static struct kti_error *read_page(struct kti_memory *memory, uint64_t address, void *buffer,
				   size_t *len)
{
	struct kti_paging *paging = KTI_CONTAINER(memory, struct kti_paging, memory);
	unsigned page_bits = paging->mmu.page_bits;
	uint64_t page = address >> page_bits, offset = address & kti_low_bits(page_bits);
	struct kti_translation *cached = &paging->cache[page % KTI_COUNT(paging->cache)];

	if (cached->page != page + 1) {
		struct kti_page_walk walk;

		KTI_TRY(kti_paging_walk(paging, address, &walk));
		*cached = (struct kti_translation){ page + 1, walk.physical - offset };
	}
	*len = KTI_MIN(*len, kti_low_bits(page_bits) + 1 - offset);

	struct kti_error *err = paging->physical->read_some(paging->physical,
							    cached->physical + offset, buffer, len);

	return err ? kti_error_wrap(err, "reading 0x%" PRIx64, address) : NULL;
}

static void expect(struct kti_memory *memory, struct kti_span span)
{
	struct kti_paging *paging = KTI_CONTAINER(memory, struct kti_paging, memory);
	struct kti_page_walk walk;

	while (span.size && kti_succeeded(kti_paging_walk(paging, span.start, &walk))) {
		uint64_t step = KTI_MIN(span.size, walk.size - (span.start & (walk.size - 1)));

		kti_memory_expect(paging->physical, (struct kti_span){ walk.physical, step });
		span = (struct kti_span){ span.start + step, span.size - step };
	}
}

void kti_paging_init(struct kti_paging *paging, struct kti_memory *physical, uint64_t root,
		     struct kti_mmu mmu)
{
	*paging =
		(struct kti_paging){ .memory = { read_page,
						 .is_changing = physical && physical->is_changing },
				     .physical = physical,
				     .root = root,
				     .mmu = mmu };
	paging->memory.expect = physical && physical->expect ? expect : NULL;
}

struct kti_error *kti_paging_init_user(struct kti_paging *user, const struct kti_paging *kernel,
				       uint64_t table)
{
	struct kti_page_walk walk;

	KTI_TRY(kti_error_wrap(kti_paging_walk(kernel, table, &walk), "the top page table"));
	kti_paging_init(user, kernel->physical, walk.physical, kernel->mmu);
	user->mmu.base = 0;
	if (!user->mmu.user_form)
		return NULL;

	uint8_t entry[sizeof(uint64_t)];

	KTI_TRY(kti_error_wrap(
		kti_memory_read(user->physical, user->root, entry, user->mmu.entry_size, NULL),
		"the top page table"));
	user->mmu =
		user->mmu.user_form(kti_decode(entry, user->mmu.entry_size, user->mmu.big_endian));
	return NULL;
}
