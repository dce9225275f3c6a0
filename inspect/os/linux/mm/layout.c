/* How the kernel's memory is laid out: what the dump holds of it, and the several addresses at
 * which the kernel may see one physical address. */
#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/mm/page.h"
#include "inspect/os/linux/mm/vmalloc.h"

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

/* Every page of the image is marked as reserved until it is given to the page allocator. That
 * happens to the init sections, and to the padding between others. */
static bool is_freed(struct kti_target *target, uint64_t address)
{
	struct kti_program *program = &target->program;
	struct kti_span image = kti_linux_span(program, "_stext", "_end");
	uint64_t start;

	if (!kti_span_has(image, address))
		return false;
	if (kti_linux_physical(program, image.start, &start)) {
		struct kti_query q = kti_query_of(program, NULL);
		struct kti_object page = kti_linux_page(&q, start + (address - image.start));
		bool is_reserved = kti_linux_page_has(&q, page, kti_constant(&q, "PG_reserved"));

		if (kti_succeeded(q.error))
			return !is_reserved;
	}
	return kti_span_has(kti_linux_span(program, "__init_begin", "__init_end"), address);
}

static bool image_address(struct kti_target *target, uint64_t physical, uint64_t *address)
{
	struct kti_span image = kti_linux_span(&target->program, "_stext", "_end");
	uint64_t start, found;

	if (!kti_linux_physical(&target->program, image.start, &start))
		return false;
	*address = image.start + (physical - start);
	return kti_span_has(image, *address) &&
	       kti_linux_physical(&target->program, *address, &found) && found == physical &&
	       !is_freed(target, *address);
}

/* Stacks, modules and much per-CPU data are in vmalloc's areas. */
static size_t aliases(struct kti_target *target, uint64_t physical, uint64_t *addresses)
{
	size_t count = image_address(target, physical, addresses) ||
		       kti_linux_vmalloc_address(&target->program, physical, addresses);

	return count + kti_linux_direct_address(&target->program, physical, &addresses[count]);
}

static void whatis(struct kti_query *q, uint64_t address, kti_facts *facts)
{
	uint64_t physical, others[KTI_MAX_ALIASES];

	if (kti_linux_physical(q->program, address, &physical) &&
	    aliases(kti_target_of(q), physical, others) && *others != address)
		kti_add_fact(q, facts, "alias", NULL, (struct kti_span){ 0 },
			     "the kernel uses this memory at 0x%" PRIx64, *others);
	if (kti_linux_is_direct(q->program, address, &physical))
		kti_add_fact(q, facts, "direct", NULL, (struct kti_span){ 0 },
			     "the kernel's map of all memory");
}

static const struct kti_explorer explorer = {
	.cpus = kti_linux_cpus,
	.extent = extent,
	.paging = paging,
	.aliases = aliases,
	.is_freed = is_freed,
};

const struct kti_subject kti_linux_layout_subject = { .whatis = whatis, .explorer = &explorer };
