/* Virtual memory through x86-64 page tables. */
#ifndef KTI_X86_PAGING_H
#define KTI_X86_PAGING_H

#include "inspect/source/memory.h"

struct kti_x86_paging {
	struct kti_memory memory;
	struct kti_memory *physical;
	uint64_t root; /* physical */
	unsigned levels;
	uint64_t address_mask;
	struct kti_translation {
		uint64_t page; /* its number plus one */
		uint64_t physical;
	} cache[256];
};

/* `flag_bits` are address bits that an entry uses for something else, such as encryption. */
void kti_x86_paging_init(struct kti_x86_paging *paging, struct kti_memory *physical, uint64_t root,
			 unsigned levels, uint64_t flag_bits);

#endif
