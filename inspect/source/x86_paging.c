#include "inspect/source/x86_paging.h"

#define PAGE_SIZE 4096
#define PRESENT 0x1
#define HUGE 0x80
#define ADDRESS_BITS 0x000ffffffffff000

static struct kti_error *unmapped(uint64_t address)
{
	return kti_error(KTI_EUNMAPPED, "address 0x%" PRIx64 " is not mapped", address);
}

static struct kti_error *translate(const struct kti_x86_paging *paging, uint64_t address,
				   uint64_t *physical)
{
	uint64_t table = paging->root;

	if (kti_sign_extend(address, 12 + 9 * paging->levels) != address)
		return unmapped(address);
	for (unsigned shift = 3 + 9 * paging->levels;; shift -= 9) {
		uint8_t bytes[8];

		KTI_TRY(kti_error_wrap(kti_memory_read(paging->physical,
						       table + 8 * (address >> shift & 511), bytes,
						       sizeof(bytes), NULL),
				       "the page table of 0x%" PRIx64, address));

		uint64_t entry = kti_decode(bytes, 8, false), within = ((uint64_t)1 << shift) - 1;

		if (!(entry & PRESENT))
			return unmapped(address);
		table = entry & paging->address_mask;
		if (shift == 12 || (entry & HUGE && shift <= 30)) {
			*physical = (table & ~within) | (address & within);
			return NULL;
		}
	}
}

static struct kti_error *read_page(struct kti_memory *memory, uint64_t address, void *buffer,
				   size_t *len)
{
	struct kti_x86_paging *paging = KTI_CONTAINER(memory, struct kti_x86_paging, memory);
	uint64_t page = address / PAGE_SIZE, offset = address % PAGE_SIZE, physical = 0;
	struct kti_translation *cached = &paging->cache[page % KTI_COUNT(paging->cache)];

	if (cached->page != page + 1) {
		KTI_TRY(translate(paging, address, &physical));
		*cached = (struct kti_translation){ page + 1, physical - offset };
	}
	*len = KTI_MIN(*len, PAGE_SIZE - offset);
	return kti_error_wrap(paging->physical->read_some(paging->physical,
							  cached->physical + offset, buffer, len),
			      "reading 0x%" PRIx64, address);
}

void kti_x86_paging_init(struct kti_x86_paging *paging, struct kti_memory *physical, uint64_t root,
			 unsigned levels, uint64_t flag_bits)
{
	*paging = (struct kti_x86_paging){
		.memory.read_some = read_page,
		.physical = physical,
		.root = root,
		.levels = levels,
		.address_mask = ADDRESS_BITS & ~flag_bits,
	};
}
