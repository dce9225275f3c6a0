/* Virtual memory through page tables: the one page walk, for every architecture. */
#ifndef KTI_PAGING_H
#define KTI_PAGING_H

#include "inspect/arch/mmu.h"
#include "inspect/memory/memory.h"

/* Addresses that are mapped with no page table. */
struct kti_fixed_map {
	uint64_t start, size, physical;
};

typedef KTI_VECTOR(struct kti_fixed_map) kti_fixed_maps;

struct kti_paging {
	struct kti_memory memory;
	struct kti_memory *physical;
	uint64_t root; /* physical */
	struct kti_mmu mmu;
	kti_fixed_maps windows; /* sorted */
	struct kti_translation {
		uint64_t page; /* the virtual page number plus one */
		uint64_t physical;
	} cache[256];
};

void kti_paging_init(struct kti_paging *paging, struct kti_memory *physical, uint64_t root,
		     struct kti_mmu mmu);

/* The page table entries that translate one address. */
struct kti_page_walk {
	struct kti_page_level {
		const char *name; /* Linux's */
		uint64_t index;
		uint64_t address; /* of the entry; physical */
		uint64_t entry;
	} levels[KTI_MAX_PAGE_LEVELS];
	size_t level_count; /* 0 in a window, where the page's size and permissions are not known */
	uint64_t size; /* of the page, or else of the aligned range that fails in the same way */
	uint64_t physical;
	bool writable, executable, user; /* executable by the kernel */
};

/* Fails with KTI_EUNMAPPED if there is no page, and `walk` then has the levels that were read. */
KTI_CHECKED struct kti_error *kti_paging_walk(const struct kti_paging *paging, uint64_t address,
					      struct kti_page_walk *walk);

/* Whether the top page table itself is at an address, which tells one layout from another. */
bool kti_paging_shows_root(const struct kti_paging *paging, uint64_t address);

/* An address without the tag that the MMU ignores. One that is out of range stays as it is. */
uint64_t kti_paging_untag(const struct kti_paging *paging, uint64_t address);

/* Set up a process's address space, from the kernel's own. `table` is the kernel's address for the
 * process's top page table, such as Linux's mm->pgd. */
KTI_CHECKED struct kti_error *kti_paging_init_user(struct kti_paging *user,
						   const struct kti_paging *kernel, uint64_t table);

/* Whether the address is in the kernel's half of the address space, or that has no halves. */
static inline bool kti_paging_is_kernels(const struct kti_paging *paging, uint64_t address)
{
	return (address & paging->mmu.kernel_bit) == paging->mmu.kernel_bit;
}

#endif
