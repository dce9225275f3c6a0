/* Virtual memory through the page tables of x86-64 or arm64. */
#ifndef KTI_PAGING_H
#define KTI_PAGING_H

#include "inspect/source/memory.h"

struct kti_paging {
	struct kti_memory memory;
	struct kti_memory *physical;
	uint64_t root; /* physical */
	unsigned page_bits, address_bits;
	bool is_arm64;
	uint64_t address_mask;
	struct kti_translation {
		uint64_t page; /* its number plus one */
		uint64_t physical;
	} cache[256];
};

/* `flag_bits` are address bits that an entry uses for something else, such as encryption. */
void kti_x86_paging_init(struct kti_paging *paging, struct kti_memory *physical, uint64_t root,
			 unsigned levels, uint64_t flag_bits);

/* The kernel's half of the address space. `page_bits` is 12, 14 or 16, and `address_bits` is from
 * 36 to 52. */
void kti_arm64_paging_init(struct kti_paging *paging, struct kti_memory *physical, uint64_t root,
			   unsigned page_bits, unsigned address_bits);

/* The way through the tables to one address. */
struct kti_page_walk {
	struct kti_page_level {
		const char *name; /* Linux's */
		uint64_t index;
		uint64_t address; /* of the entry; physical */
		uint64_t entry;
	} levels[5];
	size_t level_count;
	uint64_t size; /* of the page, or else of the aligned range that shares its fate */
	uint64_t physical;
	bool writable, executable, user; /* executable by the kernel */
};

/* Fails with KTI_EUNMAPPED if there is no page, and `walk` then has the levels that were read. */
KTI_CHECKED struct kti_error *kti_paging_walk(const struct kti_paging *paging, uint64_t address,
					      struct kti_page_walk *walk);

/* arm64 ignores an address's top byte, so each kernel address has 255 aliases. */
uint64_t kti_paging_untag(const struct kti_paging *paging, uint64_t address);

/* Whether it is in the upper half. With x86's five levels, bit 55 is just part of an index. */
static inline bool kti_paging_is_kernels(const struct kti_paging *paging, uint64_t address)
{
	return address >> (paging->is_arm64 ? 55 : 63) & 1;
}

#endif
