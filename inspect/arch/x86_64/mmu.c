#include "inspect/arch/x86_64/x86_64.h"

#define PRESENT 0x1
#define WRITABLE 0x2
#define USER 0x4
#define HUGE 0x80
#define NO_EXECUTE 0x8000000000000000
#define ADDRESS_BITS 0x000ffffffffff000
#define LARGEST_PAGE_BITS 30
#define INDEX_BITS 9

#define QEMU_CR0_AT 392 /* CR1 to CR4 follow */
#define CR0_PAGING (1U << 31)

static struct kti_page_entry decode(const struct kti_mmu *mmu, uint64_t entry, unsigned shift)
{
	return (struct kti_page_entry){
		.address = entry & mmu->address_mask,
		.is_present = entry & PRESENT,
		.is_page = entry & HUGE && shift <= LARGEST_PAGE_BITS,
		.writable = entry & WRITABLE,
		.executable = !(entry & NO_EXECUTE),
		.user = entry & USER,
	};
}

struct kti_mmu kti_x86_64_mmu(unsigned levels, uint64_t flag_bits)
{
	struct kti_mmu mmu = {
		.decode = decode,
		.entry_size = 8,
		.address_mask = ADDRESS_BITS & ~flag_bits,
		.page_bits = 12,
		.address_bits = 12 + INDEX_BITS * levels,
		.maps_both_halves = true,
		.kernel_bit = (uint64_t)1 << 63,
	};

	return kti_mmu_with_levels(mmu, INDEX_BITS);
}

bool kti_x86_64_qemu_cr3(struct kti_cursor note, uint64_t *cr3)
{
	kti_take_bytes(&note, QEMU_CR0_AT);

	uint64_t cr0 = kti_take(&note, 8);

	kti_take_bytes(&note, 16);
	*cr3 = kti_take(&note, 8);
	return cr0 & CR0_PAGING;
}
