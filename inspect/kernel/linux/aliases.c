/* The addresses at which Linux sees a physical one. */
#include "inspect/kernel/linux/explorer.h"

/* Where x86-64 maps all memory if it has no variable that says. */
#define X86_PAGE_OFFSET 0xffff888000000000
#define VM_ALLOC 0x2 /* in vm_struct.flags; a macro, which no debug information has */
#define MAX_AREA_SIZE ((uint64_t)1 << 40)

static bool leads_to(struct kti_linux *kernel, uint64_t address, uint64_t physical)
{
	struct kti_page_walk walk;

	return kti_succeeded(kti_paging_walk(&kernel->paging, address, &walk)) &&
	       walk.physical == physical;
}

bool kti_linux_direct_address(struct kti_linux *kernel, uint64_t physical, uint64_t *address)
{
	struct kti_program *program = &kernel->target.program;
	struct kti_error *err = NULL;

	*address = physical;
	if (kernel->paging.is_arm64) {
		uint64_t bits = kti_vmcoreinfo_layout(kernel->info, "NUMBER", "VA_BITS", &err);

		*address += (UINT64_MAX << bits % 64) -
			    kti_vmcoreinfo_layout(kernel->info, "NUMBER", "PHYS_OFFSET", &err);
	} else {
		*address += kti_program_symbol(program, "page_offset_base")
				    ? kti_linux_read(program, "page_offset_base", 8, &err)
				    : X86_PAGE_OFFSET;
	}
	return kti_succeeded(err) && leads_to(kernel, *address, physical);
}

/* Every page of the image is marked as reserved until it is given to the page allocator. That
 * happens to the init sections, and to the padding between others. */
bool kti_linux_is_freed(struct kti_target *target, uint64_t address)
{
	struct kti_program *program = &target->program;
	struct kti_linux *kernel = kti_linux_of(program);
	struct kti_span image = kti_linux_span(program, "_stext", "_end");
	struct kti_page_walk start;

	if (!kti_span_has(image, address))
		return false;
	if (kernel->paging.physical &&
	    kti_succeeded(kti_paging_walk(&kernel->paging, image.start, &start))) {
		struct kti_error *err = kti_linux_prepare(program, "free_reserved_area");
		struct kti_object page =
			kti_linux_page(kernel, start.physical + (address - image.start), &err);
		bool is_reserved =
			kti_linux_page_has(page, kti_constant(program, "PG_reserved", &err), &err);

		if (kti_succeeded(err))
			return !is_reserved;
	}
	return kti_span_has(kti_linux_span(program, "__init_begin", "__init_end"), address);
}

static void index_area(struct kti_linux *kernel, struct kti_object area)
{
	struct kti_error *err = NULL;
	uint64_t at = kti_read(area, "va_start", &err), end = kti_read(area, "va_end", &err);
	/* Other areas only borrow their pages. */
	bool owns_pages = kti_read(area, "vm", &err) && kti_read(area, "vm.flags", &err) & VM_ALLOC;
	struct kti_page_walk walk;

	if (!kti_succeeded(err) || !owns_pages || end - at > MAX_AREA_SIZE)
		return;
	for (uint64_t step; at && at < end && !kti_interrupted; at = (at | (step - 1)) + 1) {
		bool is_mapped = kti_succeeded(kti_paging_walk(&kernel->paging, at, &walk));

		step = is_mapped ? kernel->page_size : walk.size;
		if (is_mapped)
			kti_map_add(&kernel->vmalloc_pages, NULL, walk.physical / kernel->page_size,
				    (void *)(uintptr_t)at);
	}
}

/* Stacks, modules and much per-CPU data are in vmalloc's areas. */
static bool vmalloc_address(struct kti_linux *kernel, uint64_t physical, uint64_t *address)
{
	if (!kernel->knows_vmalloc_pages) {
		struct kti_arena arena = { 0 };
		kti_objects areas = { 0 };

		kti_error_free(kti_linux_walk(&kernel->target.program, "vmap", &arena, &areas));
		KTI_EACH(area, &areas)
			index_area(kernel, *area);
		kernel->knows_vmalloc_pages = !kti_interrupted;
		kti_arena_free(&arena);
	}

	uint64_t page =
		(uintptr_t)kti_map_get(&kernel->vmalloc_pages, NULL, physical / kernel->page_size);

	*address = page + physical % kernel->page_size;
	return page;
}

static bool image_address(struct kti_linux *kernel, uint64_t physical, uint64_t *address)
{
	struct kti_span image = kti_linux_span(&kernel->target.program, "_stext", "_end");
	struct kti_page_walk start;

	if (!kti_succeeded(kti_paging_walk(&kernel->paging, image.start, &start)))
		return false;
	*address = image.start + (physical - start.physical);
	return kti_span_has(image, *address) && leads_to(kernel, *address, physical) &&
	       !kti_linux_is_freed(&kernel->target, *address);
}

size_t kti_linux_aliases(struct kti_target *target, uint64_t physical, uint64_t *addresses)
{
	struct kti_linux *kernel = kti_linux_of(&target->program);
	size_t count = image_address(kernel, physical, addresses) ||
		       vmalloc_address(kernel, physical, addresses);

	return count + kti_linux_direct_address(kernel, physical, &addresses[count]);
}
