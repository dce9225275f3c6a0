/* From a physical address to its struct page. */
#include "inspect/kernel/linux/explorer.h"

#define SECTION_FLAGS 0xff /* in the low bits of the pointer to a section's pages */

/* Where the array of struct page would begin, as this frame's section sees it; 0 if it has none. */
static uint64_t page_array(struct kti_linux *kernel, uint64_t physical, struct kti_error **err)
{
	struct kti_program *program = &kernel->target.program;
	struct kti_object section = kti_struct_at(program, "mem_section", 0, err);
	uint64_t index =
		physical >>
		kti_vmcoreinfo_layout(kernel->info, "NUMBER", "SECTION_SIZE_BITS", err) % 64;
	uint64_t size = kti_sizeof(section, err), in_root = size ? kernel->page_size / size : 0;
	uint64_t roots = kti_vmcoreinfo_symbol(kernel->info, "mem_section", err);

	if (!in_root ||
	    index / in_root >= kti_vmcoreinfo_layout(kernel->info, "LENGTH", "mem_section", err) ||
	    !(section.address = kti_read_at(program, roots + 8 * (index / in_root), 8, err)))
		return 0;
	section.address += size * (index % in_root);
	return kti_read(section, "section_mem_map", err) & ~(uint64_t)SECTION_FLAGS;
}

struct kti_object kti_linux_page(struct kti_linux *kernel, uint64_t physical,
				 struct kti_error **err)
{
	uint64_t pages = page_array(kernel, physical, err);
	struct kti_object page = kti_struct_at(&kernel->target.program, "page", 0, err);

	page.address = pages ? pages + physical / kernel->page_size * kti_sizeof(page, err) : 0;
	return page;
}

/* A tail page has an odd word: its head's address or, in newer kernels, a mask for its own. */
struct kti_object kti_linux_head_page(struct kti_object page, struct kti_error **err)
{
	uint64_t word = kti_read(
		page, kti_has(page, "compound_info") ? "compound_info" : "compound_head", err);
	bool is_mask = __builtin_popcountll(1 - word) == 1;

	if (word & 1)
		page.address = is_mask ? page.address & (word - 1) : word - 1;
	return page;
}

bool kti_linux_page_has(struct kti_object page, uint64_t flag, struct kti_error **err)
{
	return kti_read_at(page.program, kti_member(page, "flags", err).address, 8, err) >>
		       flag % 64 &
	       1;
}
