#include "inspect/arch/ppc64le/ppc64le.h"

#define VALID ((uint64_t)1 << 63)
#define LEAF ((uint64_t)1 << 62)
#define EXECUTE 0x1
#define WRITE 0x2
#define PRIVILEGED 0x8
#define TABLE_FLAGS 0xff
#define PHYSICAL_BITS 53

static struct kti_page_entry decode(const struct kti_mmu *mmu, uint64_t entry, unsigned shift)
{
	bool is_page = shift == mmu->page_bits || entry & LEAF;

	return (struct kti_page_entry){
		.address = entry & mmu->address_mask &
			   ~(is_page ? kti_low_bits(mmu->page_bits) : TABLE_FLAGS),
		.is_present = entry & VALID,
		.is_page = is_page,
		.writable = !is_page || entry & WRITE,
		.executable = !is_page || (entry & EXECUTE && entry & PRIVILEGED),
		.user = !is_page || !(entry & PRIVILEGED),
	};
}

/* Older kernels do not mark a pointer to a table as valid. One that has flags leads to a directory
 * of huge pages, which is no table of the next level. */
static struct kti_page_entry decode_for_hash(const struct kti_mmu *mmu, uint64_t entry,
					     unsigned shift)
{
	struct kti_page_entry decoded = decode(mmu, entry, shift);

	if (!decoded.is_page)
		decoded.is_present = entry && !(entry & TABLE_FLAGS);
	return decoded;
}

struct kti_mmu kti_ppc64le_mmu(unsigned page_bits, bool is_radix)
{
	/* The bits of each level's index, lowest first: by `is_radix`, and then for 64 KiB pages.
	 */
	static const uint8_t index_bits[2][2][4] = {
		{ { 9, 7, 9, 9 }, { 8, 10, 10, 8 } },
		{ { 9, 9, 9, 13 }, { 5, 9, 9, 13 } },
	};
	struct kti_mmu mmu = {
		.decode = is_radix ? decode : decode_for_hash,
		.entry_size = 8,
		.big_endian = true,
		.address_mask = kti_low_bits(PHYSICAL_BITS),
		.page_bits = page_bits,
		.address_bits = page_bits,
		.level_count = KTI_COUNT(**index_bits),
		.base = (uint64_t)3 << 62,
		.kernel_bit = (uint64_t)1 << 63,
	};

	for (size_t level = 0; level < mmu.level_count; level++) {
		mmu.shifts[level] = (uint8_t)mmu.address_bits;
		mmu.address_bits += index_bits[is_radix][page_bits == 16][level];
	}
	return mmu;
}
