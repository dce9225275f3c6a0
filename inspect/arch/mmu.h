/* The form of an architecture's page tables, as one kernel has set them up. memory/paging.c walks
 * any such form. */
#ifndef KTI_MMU_H
#define KTI_MMU_H

#include "inspect/base/alloc.h"

#define KTI_MAX_PAGE_LEVELS 5

struct kti_page_entry {
	uint64_t address; /* physical: of the page, or of the next table */
	/* If not 0, the entry is one of a run of equal ones, which maps 2 to this many bytes. */
	unsigned run_bits;
	bool is_present, is_page;
	bool writable, executable,
		user; /* false if this level forbids it; executable by the kernel */
};

struct kti_mmu {
	/* An entry of a table in which each entry spans 2 to the `shift` bytes. */
	struct kti_page_entry (*decode)(const struct kti_mmu *mmu, uint64_t entry, unsigned shift);
	/* The entry as it would be, had the kernel not hidden its page from the MMU. May be NULL.
	 */
	uint64_t (*reveal)(uint64_t entry);
	/* The form of a process's tables, from an entry of its top one. NULL if it is this form. */
	struct kti_mmu (*user_form)(uint64_t top_entry);
	size_t entry_size;
	bool big_endian;       /* of entries, which need not be the kernel's byte order */
	uint64_t address_mask; /* the bits of an entry that hold a physical address */
	uint64_t empty_bits;   /* those that an entry which was never filled may have */
	uint64_t prefix_size; /* physical addresses below this lead each CPU to memory of its own */

	unsigned page_bits, address_bits;
	uint8_t shifts[KTI_MAX_PAGE_LEVELS]; /* of each level's index in an address, lowest first */
	size_t level_count;

	/* The bits of an address above `address_bits` are copies of the bit below, where one tree
	 * maps both halves of the address space. Otherwise they are those of `base`. */
	bool maps_both_halves;
	uint64_t base;
	uint64_t tag_bits; /* which the MMU ignores */
	/* Set in the kernel's addresses, and clear in user ones. 0 if both may be any address. */
	uint64_t kernel_bit;
};

static inline uint64_t kti_low_bits(unsigned count)
{
	return count < 64 ? ((uint64_t)1 << count) - 1 : UINT64_MAX;
}

/* Fill in the levels of a form whose tables have `index_bits` each, but for a smaller top one. */
static inline struct kti_mmu kti_mmu_with_levels(struct kti_mmu mmu, unsigned index_bits)
{
	for (unsigned shift = mmu.page_bits;
	     shift < mmu.address_bits && mmu.level_count < KTI_MAX_PAGE_LEVELS; shift += index_bits)
		mmu.shifts[mmu.level_count++] = (uint8_t)shift;
	return mmu;
}

#endif
