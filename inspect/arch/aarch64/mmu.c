#include "inspect/arch/aarch64/aarch64.h"

#define VALID 0x1
#define NOT_BLOCK 0x2
#define USER 0x40
#define READ_ONLY 0x80
#define NO_EXECUTE 0x0020000000000000
#define TABLE_NO_EXECUTE 0x0800000000000000
#define TABLE_NO_USER 0x2000000000000000
#define TABLE_READ_ONLY 0x4000000000000000

/* With 52-bit physical addresses, the top bits are kept low in the entry. */
static uint64_t address_in(const struct kti_mmu *mmu, uint64_t entry)
{
	uint64_t address = entry & mmu->address_mask;

	if (mmu->page_bits == 16)
		return address | (entry >> 12 & 0xf) << 48;
	if (mmu->address_bits == 52)
		return address | (entry & (uint64_t)3 << 48) | (entry >> 8 & 3) << 50;
	return address;
}

static struct kti_page_entry decode(const struct kti_mmu *mmu, uint64_t entry, unsigned shift)
{
	bool is_page = shift == mmu->page_bits || !(entry & NOT_BLOCK);

	return (struct kti_page_entry){
		.address = address_in(mmu, entry),
		.is_present = entry & VALID,
		.is_page = is_page,
		.writable = !(entry & (is_page ? READ_ONLY : TABLE_READ_ONLY)),
		.executable = !(entry & (is_page ? NO_EXECUTE : TABLE_NO_EXECUTE)),
		.user = is_page ? (entry & USER) != 0 : !(entry & TABLE_NO_USER),
	};
}

struct kti_mmu kti_aarch64_mmu(unsigned page_bits, unsigned address_bits)
{
	struct kti_mmu mmu = {
		.decode = decode,
		.entry_size = 8,
		.address_mask = kti_low_bits(48) & ~kti_low_bits(page_bits),
		.page_bits = page_bits,
		.address_bits = address_bits,
		.base = ~kti_low_bits(address_bits),
		.tag_bits = ~kti_low_bits(56),
		.kernel_bit = (uint64_t)1 << 55,
	};

	return kti_mmu_with_levels(mmu, page_bits - 3);
}
