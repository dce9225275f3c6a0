/* Linux's physical memory, and the addresses at which the kernel sees it. */
#include "inspect/kernel/linux/explorer.h"

/* Where x86-64 maps all memory if it has no variable that says. */
#define X86_PAGE_OFFSET 0xffff888000000000

static void extent(struct kti_target *target, struct kti_arena *arena, kti_spans *spans)
{
	KTI_EACH(range, &kti_linux_of(&target->program)->core->ranges)
		*KTI_PUSH(arena, spans) = *range;
}

static struct kti_paging *paging(struct kti_target *target)
{
	struct kti_paging *tables = &kti_linux_of(&target->program)->paging;

	return tables->physical ? tables : NULL;
}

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

static size_t aliases(struct kti_target *target, uint64_t physical, uint64_t *addresses)
{
	struct kti_linux *kernel = kti_linux_of(&target->program);
	struct kti_span image = kti_linux_span(&target->program, "_stext", "_end");
	struct kti_page_walk start;
	size_t count = 0;

	if (kti_succeeded(kti_paging_walk(&kernel->paging, image.start, &start))) {
		*addresses = image.start + (physical - start.physical);
		count = kti_span_has(image, *addresses) && leads_to(kernel, *addresses, physical);
	}
	return count + kti_linux_direct_address(kernel, physical, &addresses[count]);
}

const struct kti_explorer kti_linux_explorer = {
	.walkers = kti_linux_walkers,
	.whatis = kti_linux_whatis,
	.cpus = kti_linux_cpus,
	.extent = extent,
	.paging = paging,
	.aliases = aliases,
};
