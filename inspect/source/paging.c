#include "inspect/source/paging.h"

#define PRESENT 0x1
#define X86_WRITABLE 0x2
#define X86_USER 0x4
#define X86_NO_EXECUTE 0x8000000000000000
#define X86_HUGE 0x80
#define X86_ADDRESS_BITS 0x000ffffffffff000
#define ARM64_NOT_BLOCK 0x2
#define ARM64_USER 0x40
#define ARM64_READ_ONLY 0x80
#define ARM64_NO_EXECUTE 0x0020000000000000
#define ARM64_TABLE_NO_EXECUTE 0x0800000000000000
#define ARM64_TABLE_NO_USER 0x2000000000000000
#define ARM64_TABLE_READ_ONLY 0x4000000000000000
#define ARM64_TAG_BITS 0xff00000000000000

static uint64_t below(unsigned bits)
{
	return ((uint64_t)1 << bits) - 1;
}

static struct kti_error *unmapped(uint64_t address)
{
	return kti_error(KTI_EUNMAPPED, "address 0x%" PRIx64 " is not mapped", address);
}

/* With 52-bit physical addresses, arm64 keeps the top bits low in the entry. */
static uint64_t address_in(const struct kti_paging *paging, uint64_t entry)
{
	uint64_t address = entry & paging->address_mask;

	if (paging->is_arm64 && paging->page_bits == 16)
		return address | (entry >> 12 & 0xf) << 48;
	if (paging->is_arm64 && paging->address_bits == 52)
		return address | (entry & (uint64_t)3 << 48) | (entry >> 8 & 3) << 50;
	return address;
}

static bool is_in_range(const struct kti_paging *paging, uint64_t address)
{
	if (paging->is_arm64)
		return (address | ARM64_TAG_BITS | below(paging->address_bits)) == UINT64_MAX;
	return kti_sign_extend(address, paging->address_bits) == address;
}

uint64_t kti_paging_untag(const struct kti_paging *paging, uint64_t address)
{
	return paging->is_arm64 && is_in_range(paging, address) ? address | ARM64_TAG_BITS
								: address;
}

/* Any level can take a permission away. */
static void restrict_access(const struct kti_paging *paging, uint64_t entry, bool is_page,
			    struct kti_page_walk *walk)
{
	if (paging->is_arm64) {
		walk->writable &= !(entry & (is_page ? ARM64_READ_ONLY : ARM64_TABLE_READ_ONLY));
		walk->executable &=
			!(entry & (is_page ? ARM64_NO_EXECUTE : ARM64_TABLE_NO_EXECUTE));
		walk->user &= is_page ? (entry & ARM64_USER) != 0 : !(entry & ARM64_TABLE_NO_USER);
	} else {
		walk->writable &= (entry & X86_WRITABLE) != 0;
		walk->executable &= !(entry & X86_NO_EXECUTE);
		walk->user &= (entry & X86_USER) != 0;
	}
}

struct kti_error *kti_paging_walk(const struct kti_paging *paging, uint64_t address,
				  struct kti_page_walk *walk)
{
	static const char *const names[] = { "pte", "pmd", "pud", "p4d" };
	unsigned step = paging->page_bits - 3;
	uint64_t table = paging->root, indexes = address & below(paging->address_bits);

	*walk = (struct kti_page_walk){ .writable = true, .executable = true, .user = true };
	if (!is_in_range(paging, address)) {
		/* The largest aligned range that stays outside. */
		for (walk->size = (uint64_t)1 << 54;
		     is_in_range(paging, address | (walk->size - 1)) ||
		     is_in_range(paging, address & (0 - walk->size));)
			walk->size /= 2;
		return unmapped(address);
	}
	for (unsigned shift = 3 + (paging->address_bits - 4) / step * step;; shift -= step) {
		uint64_t index = indexes >> shift & below(step);
		uint8_t bytes[8];

		walk->size = below(shift) + 1;
		KTI_TRY(kti_error_wrap(kti_memory_read(paging->physical, table + 8 * index, bytes,
						       sizeof(bytes), NULL),
				       "the page table of 0x%" PRIx64, address));

		uint64_t entry = kti_decode(bytes, 8, false);
		const char *name =
			walk->level_count ? names[(shift - paging->page_bits) / step] : "pgd";
		bool is_page = shift == paging->page_bits ||
			       (paging->is_arm64 ? !(entry & ARM64_NOT_BLOCK)
						 : entry & X86_HUGE && shift <= 30);

		walk->levels[walk->level_count++] =
			(struct kti_page_level){ name, index, table + 8 * index, entry };
		if (!(entry & PRESENT))
			return unmapped(address);
		restrict_access(paging, entry, is_page, walk);
		table = address_in(paging, entry);
		if (is_page) {
			walk->physical = (table & ~below(shift)) | (address & below(shift));
			return NULL;
		}
	}
}

static struct kti_error *read_page(struct kti_memory *memory, uint64_t address, void *buffer,
				   size_t *len)
{
	struct kti_paging *paging = KTI_CONTAINER(memory, struct kti_paging, memory);
	uint64_t page = address >> paging->page_bits, offset = address & below(paging->page_bits);
	struct kti_translation *cached = &paging->cache[page % KTI_COUNT(paging->cache)];

	if (cached->page != page + 1) {
		struct kti_page_walk walk;

		KTI_TRY(kti_paging_walk(paging, address, &walk));
		*cached = (struct kti_translation){ page + 1, walk.physical - offset };
	}
	*len = KTI_MIN(*len, below(paging->page_bits) + 1 - offset);

	struct kti_error *err = paging->physical->read_some(paging->physical,
							    cached->physical + offset, buffer, len);

	return err ? kti_error_wrap(err, "reading 0x%" PRIx64, address) : NULL;
}

void kti_x86_paging_init(struct kti_paging *paging, struct kti_memory *physical, uint64_t root,
			 unsigned levels, uint64_t flag_bits)
{
	*paging = (struct kti_paging){
		.memory.read_some = read_page,
		.physical = physical,
		.root = root,
		.page_bits = 12,
		.address_bits = 12 + 9 * levels,
		.address_mask = X86_ADDRESS_BITS & ~flag_bits,
	};
}

void kti_arm64_paging_init(struct kti_paging *paging, struct kti_memory *physical, uint64_t root,
			   unsigned page_bits, unsigned address_bits)
{
	*paging = (struct kti_paging){
		.memory.read_some = read_page,
		.physical = physical,
		.root = root,
		.page_bits = page_bits,
		.address_bits = address_bits,
		.is_arm64 = true,
		.address_mask = below(48) & ~below(page_bits),
	};
}
