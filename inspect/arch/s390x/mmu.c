/* Up to three levels of region tables and one of segment tables, of 2,048 entries each, lead to
 * page tables of 256. The kernel and each process have address spaces of their own, which all start
 * at 0.
 */
#include "inspect/arch/s390x/s390x.h"

#define PAGE_BITS 12
#define SEGMENT_BITS 20
#define INDEX_BITS 11
#define LARGEST_PAGE_BITS 31
#define PAGE_TABLE_SIZE 2048
#define PREFIX_SIZE 8192

#define TABLE_TYPE 0x00c /* how many levels above a segment table */
#define TABLE_INVALID 0x020
#define NO_EXECUTE 0x100
#define PROTECTED 0x200
#define PAGE_INVALID 0x400
#define LARGE 0x400

static struct kti_page_entry decode(const struct kti_mmu *mmu, uint64_t entry, unsigned shift)
{
	bool is_lowest = shift == PAGE_BITS;
	bool is_page = is_lowest || (shift <= LARGEST_PAGE_BITS && entry & LARGE);

	return (struct kti_page_entry){
		.address =
			entry & (shift == SEGMENT_BITS && !is_page ? 0 - (uint64_t)PAGE_TABLE_SIZE
								   : mmu->address_mask),
		.is_present = !(entry & (is_lowest ? PAGE_INVALID : TABLE_INVALID)),
		.is_page = is_page,
		.writable = !(entry & PROTECTED),
		.executable = !is_page || !(entry & NO_EXECUTE),
	};
}

struct kti_mmu kti_s390x_mmu(uint64_t top_entry)
{
	struct kti_mmu mmu = {
		.decode = decode,
		.entry_size = 8,
		.big_endian = true,
		.address_mask = ~kti_low_bits(PAGE_BITS),
		.empty_bits = PAGE_INVALID | TABLE_INVALID | TABLE_TYPE,
		.page_bits = PAGE_BITS,
		.address_bits = SEGMENT_BITS,
		.shifts = { PAGE_BITS },
		.level_count = 1,
		.prefix_size = PREFIX_SIZE,
	};

	for (; mmu.level_count < 2 + (top_entry & TABLE_TYPE) / 4; mmu.address_bits += INDEX_BITS)
		mmu.shifts[mmu.level_count++] = (uint8_t)mmu.address_bits;
	return mmu;
}
