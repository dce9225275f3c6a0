#include "inspect/os/linux/mm/page.h"

#include <string.h>

#include "inspect/base/text.h"
#include "inspect/os/linux/boot/vmcoreinfo.h"
#include "inspect/os/linux/lib/enums.h"

#define SECTION_FLAGS 0xff /* in the low bits of the pointer to a section's pages */
#define MAPPING_ANON 0x1   /* in the low bits of page.mapping */

/* A page's type shares a word with its count of mappings, and is a number in the top byte. Before,
 * it was one bit that is cleared, and before the bits had an enum, macros named them. */
#define TYPE_SHIFT 24
#define OLD_BUDDY 0x80u
#define OLD_OFFLINE 0x100u

bool kti_linux_physical(struct kti_program *program, uint64_t address, uint64_t *physical)
{
	struct kti_paging *paging = &kti_linux_of(program)->paging;
	struct kti_page_walk walk;

	if (!paging->physical || !kti_succeeded(kti_paging_walk(paging, address, &walk)))
		return false;
	*physical = walk.physical;
	return true;
}

bool kti_linux_direct_address(struct kti_program *program, uint64_t physical, uint64_t *address)
{
	struct kti_query q = kti_query_of(program, NULL);
	uint64_t found;

	*address = kti_linux_of(program)->arch->direct_map(&q) + physical;
	return kti_succeeded(q.error) && kti_linux_physical(program, *address, &found) &&
	       found == physical;
}

bool kti_linux_is_direct(struct kti_program *program, uint64_t address, uint64_t *physical)
{
	uint64_t direct;

	return kti_linux_physical(program, address, physical) &&
	       kti_linux_direct_address(program, *physical, &direct) && direct == address;
}

/* An older VMCOREINFO lacks the size of a section. The last PFN is in the last section, and only
 * one size agrees with that. */
static unsigned section_bits(struct kti_query *q)
{
	const struct kti_linux *kernel = kti_linux_of(q->program);
	uint64_t bits;

	if (kti_vmcoreinfo_number(kernel->info, "NUMBER(SECTION_SIZE_BITS)", 10, &bits))
		return bits % 64;

	uint64_t last =
		kti_read(q, kti_global(q, "max_pfn", "unsigned long"), "") * kernel->page_size - 1;
	uint64_t section =
		kti_read(q, kti_global(q, "__highest_present_section_nr", "unsigned long"), "");

	for (bits = 0; section && bits < 64; bits++)
		if (last >> bits == section)
			return (unsigned)bits;
	kti_raise(q, KTI_ENOTFOUND, "the size of a section of memory is not known");
	return 0;
}

/* Where the array of struct page would begin, as this frame's section sees it; 0 if it has none. */
static uint64_t page_array(struct kti_query *q, uint64_t physical)
{
	const struct kti_linux *kernel = kti_linux_of(q->program);
	size_t word = q->program->arch->word_size;
	struct kti_object section = kti_struct_at(q, "mem_section", 0);
	uint64_t index = physical >> section_bits(q);
	uint64_t size = kti_sizeof(q, section), in_root = size ? kernel->page_size / size : 0;
	uint64_t roots = kti_vmcoreinfo_symbol(q, "mem_section");

	if (!in_root || index / in_root >= kti_vmcoreinfo_layout(q, "LENGTH", "mem_section") ||
	    !(section.address = kti_read_at(q, roots + word * (index / in_root), word)))
		return 0;
	section.address += size * (index % in_root);
	return kti_read(q, section, "section_mem_map") & ~(uint64_t)SECTION_FLAGS;
}

struct kti_object kti_linux_page(struct kti_query *q, uint64_t physical)
{
	uint64_t pages = page_array(q, physical),
		 pfn = physical / kti_linux_of(q->program)->page_size;
	struct kti_object page = kti_struct_at(q, "page", 0);

	page.address = pages ? pages + pfn * kti_sizeof(q, page) : 0;
	return page;
}

/* A tail page has an odd word: its head's address or, in newer kernels, a mask for its own. */
struct kti_object kti_linux_head_page(struct kti_query *q, struct kti_object page)
{
	uint64_t word = kti_read(
		q, page, kti_has(page, "compound_info") ? "compound_info" : "compound_head");
	bool is_mask = __builtin_popcountll(1 - word) == 1;

	if (word & 1)
		page.address = is_mask ? page.address & (word - 1) : word - 1;
	return page;
}

bool kti_linux_is_anonymous(struct kti_query *q, struct kti_object page)
{
	return kti_read(q, page, "mapping") & MAPPING_ANON;
}

/* The flags are an unsigned long, or in newer kernels a struct around one. */
bool kti_linux_page_has(struct kti_query *q, struct kti_object page, uint64_t flag)
{
	uint64_t flags =
		kti_read_at(q, kti_member(q, page, "flags").address, q->program->arch->word_size);

	return flags >> flag % 64 & 1;
}

/* A slab's mark was a page flag, and became a type that shares a word with the count of mappings.
 */
bool kti_linux_is_slab(struct kti_query *q, struct kti_object page)
{
	struct kti_cursor info = kti_linux_of(q->program)->info;
	uint64_t bit;

	if (kti_vmcoreinfo_number(info, "NUMBER(PG_slab)", 10, &bit))
		return kti_linux_page_has(q, page, bit);
	return (uint32_t)kti_read(q, page, "page_type") ==
	       (uint32_t)kti_vmcoreinfo_layout(q, "NUMBER", "PAGE_SLAB_MAPCOUNT_VALUE");
}

static const char *old_type(struct kti_object page, uint32_t word)
{
	/* The bit for a table moved down when the one for kmemcg became a part of memcg_data. */
	uint32_t table = kti_has(page, "memcg_data") ? 0x200 : 0x400;

	return !(word & OLD_BUDDY)     ? "buddy"
	       : !(word & OLD_OFFLINE) ? "offline"
	       : !(word & table)       ? "table"
				       : "";
}

const char *kti_linux_page_type(struct kti_query *q, struct kti_object page)
{
	uint32_t word = (uint32_t)kti_read(q, page, "page_type");

	if (kti_linux_is_slab(q, page))
		return "slab";
	if ((int32_t)word >= -1)
		return "";
	if ((uint32_t)kti_vmcoreinfo_layout(q, "NUMBER", "PAGE_BUDDY_MAPCOUNT_VALUE") == ~OLD_BUDDY)
		return old_type(page, word);

	const struct kti_type *types = kti_linux_enum(q, "pagetype");

	KTI_EACH(type, &types->enumerators) {
		const char *number = kti_after(type->name, "PGTY_"),
			   *bit = kti_after(type->name, "PG_");

		if (number && word >> TYPE_SHIFT == type->value && !kti_after(number, "mapcount"))
			return number;
		if (bit && !(word & type->value))
			return bit;
	}
	return "";
}

/* With a vmemmap, every section sees the array at one address. */
bool kti_linux_pfn_of(struct kti_query *q, uint64_t page, uint64_t *pfn)
{
	uint64_t page_size = kti_linux_of(q->program)->page_size, known;
	uint64_t size = kti_sizeof(q, kti_struct_at(q, "page", 0));

	if (!size || !kti_linux_physical(q->program, kti_vmcoreinfo_symbol(q, "_stext"), &known))
		return false;
	*pfn = (page - page_array(q, known)) / size;
	return page && *pfn <= UINT64_MAX / page_size &&
	       kti_linux_page(q, *pfn * page_size).address == page;
}

struct pages {
	struct kti_iterator iterator;
	uint64_t next, end, in_section; /* in frames */
	uint64_t size;
};

static bool next_page(struct kti_query *q, struct kti_iterator *self)
{
	struct pages *pages = (struct pages *)self;

	if (pages->next % pages->in_section) {
		self->object.address += pages->size;
	} else {
		for (; pages->next < pages->end && !q->error; pages->next += pages->in_section) {
			self->object = kti_linux_page(
				q, pages->next * kti_linux_of(q->program)->page_size);
			if (self->object.address)
				break;
		}
	}
	self->key = pages->next++;
	return self->key < pages->end && !q->error;
}

struct kti_iterator *kti_linux_pages(struct kti_query *q)
{
	uint64_t page_size = kti_linux_of(q->program)->page_size;
	uint64_t section = (uint64_t)1 << section_bits(q);
	uint64_t roots = kti_vmcoreinfo_layout(q, "LENGTH", "mem_section");
	uint64_t end = kti_read(q, kti_global(q, "max_pfn", "unsigned long"), "");

	/* A root is one page of sections. */
	if (section < page_size || !end || end / section > roots)
		kti_raise(q, KTI_ECORRUPT, "the extent of physical memory is corrupt");

	struct pages *self = kti_iterator_new(q, sizeof(*self), next_page, NULL);

	if (!self)
		return NULL;
	self->end = end;
	self->in_section = section / page_size;
	self->size = kti_sizeof(q, kti_struct_at(q, "page", 0));
	return kti_named(&self->iterator, "the struct pages");
}
