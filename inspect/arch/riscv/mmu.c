/* Sv39, Sv48 and Sv57. Only a leaf has permissions. */
#include "inspect/arch/riscv/riscv.h"

#define PAGE_BITS 12
#define PPN_SHIFT 10
#define PPN_BITS 44

#define VALID 0x1
#define READ 0x2
#define WRITE 0x4
#define EXECUTE 0x8
#define USER 0x10
#define NAPOT ((uint64_t)1 << 63)
#define NAPOT_BITS 16 /* Svnapot has one size of run, which is 64 KiB */

static struct kti_page_entry decode(const struct kti_mmu *mmu, uint64_t entry, unsigned shift)
{
	bool is_page = shift == mmu->page_bits || entry & (READ | WRITE | EXECUTE);
	uint64_t address = (entry & mmu->address_mask) >> PPN_SHIFT << PAGE_BITS;
	/* T-Head's CPUs use that bit for a memory type, which is one of devices. */
	bool is_run = shift == mmu->page_bits && entry & NAPOT &&
		      (address & kti_low_bits(NAPOT_BITS)) == (uint64_t)1 << (NAPOT_BITS - 1);

	return (struct kti_page_entry){
		.address = address,
		.run_bits = is_run ? NAPOT_BITS : 0,
		.is_present = entry & VALID,
		.is_page = is_page,
		.writable = !is_page || entry & WRITE,
		.executable = !is_page || (entry & (EXECUTE | USER)) == EXECUTE,
		.user = !is_page || entry & USER,
	};
}

struct kti_mmu kti_riscv64_mmu(unsigned address_bits)
{
	struct kti_mmu mmu = {
		.decode = decode,
		.entry_size = 8,
		.address_mask = kti_low_bits(PPN_BITS) << PPN_SHIFT,
		.page_bits = PAGE_BITS,
		.address_bits = address_bits,
		.maps_both_halves = true,
		.kernel_bit = (uint64_t)1 << 63,
	};

	return kti_mmu_with_levels(mmu, PAGE_BITS - 3);
}
