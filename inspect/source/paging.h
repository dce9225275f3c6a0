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

#endif
