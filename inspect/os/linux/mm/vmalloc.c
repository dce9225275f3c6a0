#include "inspect/os/linux/mm/vmalloc.h"

#include "inspect/model/view.h"
#include "inspect/os/linux/lib/wiped.h"
#include "inspect/os/linux/mm/page.h"

#define MAX_VMAP_NODES 4096
#define MAX_AREA_SIZE ((uint64_t)1 << 40)

/* In vm_struct.flags. They are macros, which no debug information has. */
#define VM_IOREMAP 0x1
#define VM_ALLOC 0x2
#define VM_MAP 0x4
/* In vmap_area.flags, while it had a purge_list of its own: `vm` is valid. */
#define VM_VM_AREA 0x4

static struct kti_iterator *areas_of(struct kti_query *q, struct kti_object node)
{
	return kti_list(q, kti_member(q, node, "busy.head"), "vmap_area", "list");
}

struct kti_iterator *kti_linux_vmaps(struct kti_query *q)
{
	if (!kti_program_symbol(q->program, "vmap_nodes"))
		return kti_list(q, kti_global(q, "vmap_area_list", "struct list_head"), "vmap_area",
				"list");

	struct kti_object nodes = kti_global(q, "vmap_nodes", "struct vmap_node *");
	uint64_t count = kti_read(q, kti_global(q, "nr_vmap_nodes", "unsigned int"), "");

	if (count > MAX_VMAP_NODES)
		kti_raise(q, KTI_ECORRUPT, "nr_vmap_nodes is %" PRIu64, count);
	return kti_nested(q, kti_elements(q, nodes, count), areas_of);
}

static struct kti_span span_of(struct kti_query *q, struct kti_object area)
{
	uint64_t start = kti_read(q, area, "va_start");

	return (struct kti_span){ start, kti_read(q, area, "va_end") - start };
}

static bool has_vm_struct(struct kti_query *q, struct kti_object area)
{
	if (kti_has(area, "purge_list") && kti_has(area, "flags") &&
	    !(kti_read(q, area, "flags") & VM_VM_AREA))
		return false;
	return kti_read(q, area, "vm");
}

static bool next_vm_struct(struct kti_query *q, struct kti_iterator *self)
{
	for (struct kti_object area; kti_next(q, self->source, &area);) {
		if (!has_vm_struct(q, area))
			continue;
		self->object = kti_follow(q, area, "vm");
		if (kti_linux_read_intact(q, self->object, "size") > span_of(q, area).size)
			kti_raise(q, KTI_ECORRUPT, "its vm_struct is corrupt");
		if (!q->error)
			return true;
	}
	return false;
}

struct kti_iterator *kti_linux_vm_structs(struct kti_query *q)
{
	return kti_iterator_new(q, sizeof(struct kti_iterator), next_vm_struct,
				kti_named(kti_linux_vmaps(q), "vmalloc's areas"));
}

uint64_t kti_linux_vm_bytes(struct kti_query *q, struct kti_object area)
{
	uint64_t page = kti_linux_of(q->program)->page_size,
		 pages = kti_linux_read_intact(q, area, "nr_pages");

	if (pages > kti_read(q, area, "size") / page)
		kti_raise(q, KTI_ECORRUPT, "it has more pages than room for them");
	return pages * page;
}

const char *kti_linux_vm_caller(struct kti_query *q, struct kti_arena *arena,
				struct kti_object area)
{
	uint64_t caller = kti_strip_signature(q->program, kti_linux_read_intact(q, area, "caller"));
	struct kti_place place = { 0 };

	if (!q->error)
		kti_error_free(kti_program_place(q->program, caller, &place));
	if (!place.symbol)
		return kti_arena_format(arena, "0x%" PRIx64, kti_read(q, area, "caller"));
	return place.module->name
		       ? kti_arena_format(arena, "%s [%s]", place.symbol->name, place.module->name)
		       : place.symbol->name;
}

void kti_linux_vmalloc_callers(struct kti_query *q, const struct kti_map *except,
			       kti_linux_vm_callers *callers)
{
	struct kti_map places = { 0 }; /* in the list, from 1; both by name and by address */

	KTI_FOR(q, area, kti_linux_vm_structs(q)) {
		uint64_t address = kti_read(q, area, "caller"), bytes = kti_linux_vm_bytes(q, area);

		if (q->error || kti_map_get(except, NULL, area.address))
			continue;
		if (!kti_map_get(&places, NULL, address)) {
			const char *name = kti_linux_vm_caller(q, q->arena, area);

			if (q->error)
				continue;
			if (kti_map_add(&places, name, 0, (void *)(uintptr_t)(callers->count + 1)))
				KTI_PUSH(q->arena, callers)->name = name;
			kti_map_add(&places, NULL, address, kti_map_get(&places, name, 0));
		}

		struct kti_linux_vm_caller *caller =
			&callers->items[(uintptr_t)kti_map_get(&places, NULL, address) - 1];

		caller->areas++;
		caller->bytes += bytes;
		caller->size += kti_read(q, area, "size");
	}
	kti_map_free(&places);
}

/* ---- What an address is */

static void index_area(struct kti_query *q, struct kti_object area)
{
	struct kti_linux *kernel = kti_linux_of(q->program);
	struct kti_span span = span_of(q, area);
	/* An area without VM_ALLOC only borrows its pages. */
	bool owns_pages = has_vm_struct(q, area) && kti_read(q, area, "vm.flags") & VM_ALLOC;
	struct kti_page_walk walk;

	if (!owns_pages || span.size > MAX_AREA_SIZE)
		return;
	for (uint64_t at = span.start, step; at && kti_span_has(span, at) && !kti_interrupted;
	     at = (at | (step - 1)) + 1) {
		bool is_mapped = kti_succeeded(kti_paging_walk(&kernel->paging, at, &walk));

		step = is_mapped ? kernel->page_size : walk.size;
		if (is_mapped)
			kti_map_add(&kernel->vmalloc_pages, NULL, walk.physical / kernel->page_size,
				    (void *)(uintptr_t)at);
	}
}

bool kti_linux_vmalloc_address(struct kti_program *program, uint64_t physical, uint64_t *address)
{
	struct kti_linux *kernel = kti_linux_of(program);

	if (!kernel->knows_vmalloc_pages) {
		struct kti_query quiet = { .program = program };

		KTI_FOR(&quiet, area, kti_linux_vmaps(&quiet))
			index_area(&quiet, area);
		kti_error_free(quiet.error);
		kernel->knows_vmalloc_pages = !kti_interrupted;
	}

	uint64_t page =
		(uintptr_t)kti_map_get(&kernel->vmalloc_pages, NULL, physical / kernel->page_size);

	*address = page + physical % kernel->page_size;
	return page;
}

static void add_area(struct kti_query *q, struct kti_object area, struct kti_span span,
		     kti_facts *facts)
{
	uint64_t caller = has_vm_struct(q, area) ? kti_read(q, area, "vm.caller") : 0;
	struct kti_place place = { 0 };

	if (caller)
		kti_check(q, kti_program_place(q->program, caller, &place));
	kti_survive(q, "the caller of vmalloc");
	if (place.symbol)
		kti_add_fact(q, facts, "vmalloc", place.symbol->name, span,
			     "an area that %s mapped", place.symbol->name);
	else
		kti_add_fact(q, facts, "vmalloc", NULL, span, "an area that is in use");
}

/* Damage to other areas matters only if no area holds the address. */
static void find_area(struct kti_query *q, uint64_t address, struct kti_object *found)
{
	KTI_FOR(q, area, kti_linux_vmaps(q)) {
		if (kti_span_has(span_of(q, area), address) && !q->error) {
			*found = area;
			return;
		}
	}
}

static void whatis(struct kti_query *q, uint64_t address, kti_facts *facts)
{
	struct kti_object area = { 0 };

	if (kti_linux_is_direct(q->program, address, &(uint64_t){ 0 }))
		return;
	kti_check(q, KTI_ASK_QUIETLY(kti_target_of(q), q->arena, find_area, address, &area));
	if (!area.address)
		return;
	kti_worked(q);
	add_area(q, area, span_of(q, area), facts);
}

/* ---- The views */

static const char *kind_of(uint64_t flags)
{
	return flags & VM_IOREMAP ? "ioremap"
	       : flags & VM_ALLOC ? "vmalloc"
	       : flags & VM_MAP   ? "vmap"
				  : NULL;
}

static void list_areas(struct kti_query *q, struct kti_rows *out)
{
	KTI_FOR(q, area, kti_linux_vm_structs(q)) {
		KTI_CELL(out, "start", kti_read(q, area, "addr"));
		KTI_CELL(out, "size", kti_read(q, area, "size"));
		KTI_CELL(out, "bytes", kti_linux_vm_bytes(q, area));
		KTI_CELL(out, "kind", kind_of(kti_read(q, area, "flags")));
		if (kti_read(q, area, "phys_addr"))
			KTI_CELL(out, "physical", kti_read(q, area, "phys_addr"));
		KTI_CELL(out, "caller", kti_linux_vm_caller(q, &out->arena, area));
		KTI_CELL(out, "address", area.address);
		kti_end_row(out);
	}
}

static void list_callers(struct kti_query *q, struct kti_rows *out)
{
	kti_linux_vm_callers callers = { 0 };

	kti_linux_vmalloc_callers(q, &(struct kti_map){ 0 }, &callers);
	KTI_EACH(caller, &callers) {
		KTI_CELL(out, "bytes", caller->bytes);
		KTI_CELL(out, "size", caller->size);
		KTI_CELL(out, "areas", caller->areas);
		KTI_CELL(out, "caller", caller->name);
		kti_end_row(out);
	}
}

#define BYTES_COLUMN                                                                       \
	{                                                                                  \
		"bytes", KTI_AS_BYTES, .title = "MEMORY", .help = "the pages that it owns" \
	}
#define SIZE_COLUMN                                                                           \
	{                                                                                     \
		"size", KTI_AS_BYTES, .help = "the addresses that it takes, with guard pages" \
	}

static const struct kti_view areas = {
	.name = "vmalloc",
	.columns = KTI_COLUMNS(
		{ "start", KTI_AS_ADDRESS }, BYTES_COLUMN, SIZE_COLUMN,
		{ "kind", KTI_AS_TEXT, .help = "vmalloc, vmap or ioremap" },
		{ "physical", KTI_AS_ADDRESS, .help = "what ioremap mapped" },
		{ "address", KTI_AS_ADDRESS, .help = "of its struct vm_struct", .json_only = true },
		{ "caller", KTI_AS_TEXT }),
	.order = "start",
	.rows = list_areas,
};

static const struct kti_view vmalloc = {
	.name = "vmalloc",
	.group = KTI_GROUP_MEMORY,
	.summary = "vmalloc's memory by the function that asked for it, the largest first",
	.options =
		KTI_OPTIONS({ "areas", KTI_FLAG, .view = &areas, .help = "each area, by address" }),
	.columns = KTI_COLUMNS(BYTES_COLUMN, SIZE_COLUMN, { "areas", KTI_AS_NUMBER },
			       { "caller", KTI_AS_TEXT }),
	.order = "-bytes",
	.screen_rows = KTI_SCREEN_ROWS,
	.rows = list_callers,
};

const struct kti_subject kti_linux_vmalloc_subject = {
	.views = KTI_VIEWS(&vmalloc),
	.walkers = KTI_WALKERS({ .name = "vmap",
				 .summary = "vmalloc's areas",
				 .yields = "vmap_area",
				 .brief = "start=(void *)va_start end=(void *)va_end",
				 .all = kti_linux_vmaps }),
	.whatis = whatis,
};
