/* What one physical page is used for, and the ways from an address to its struct page and back. */
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/lang/operator.h"
#include "inspect/model/view.h"
#include "inspect/os/linux/boot/vmcoreinfo.h"
#include "inspect/os/linux/fs/path.h"
#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/lib/enums.h"
#include "inspect/os/linux/mm/page.h"
#include "inspect/os/linux/mm/slab.h"
#include "inspect/os/linux/mm/vmalloc.h"
#include "inspect/os/linux/mm/zones.h"

#define MAX_NAME 32
#define MAPPING_FLAGS 0x3 /* with either set, page.mapping is no struct address_space */
#define COSTLY_ORDER 3    /* a CPU keeps free blocks of each order up to this, and huge pages */

/* ---- Conversions */

static uint64_t page_size(const struct kti_query *q)
{
	return kti_linux_of(q->program)->page_size;
}

static struct kti_object page_at(struct kti_query *q, uint64_t pfn)
{
	struct kti_object page = kti_linux_page(q, pfn * page_size(q));

	if (!page.address || pfn > UINT64_MAX / page_size(q))
		kti_raise(q, KTI_ENOTFOUND, "PFN 0x%" PRIx64 " has no struct page", pfn);
	return page;
}

/* A struct stands for its address. */
static uint64_t number_in(struct kti_query *q, struct kti_object object)
{
	return kti_type_is_record(object.type) ? object.address
					       : kti_read(q, kti_op_load(q, object), "");
}

static uint64_t pfn_of_virtual(struct kti_query *q, uint64_t address)
{
	uint64_t physical = 0;

	if (!q->error && !kti_linux_physical(q->program, address, &physical))
		kti_raise(q, KTI_EUNMAPPED, "0x%" PRIx64 " has no physical address", address);
	return physical / page_size(q);
}

static uint64_t pfn_of_page(struct kti_query *q, uint64_t page)
{
	uint64_t pfn = 0;

	if (!kti_linux_pfn_of(q, page, &pfn))
		kti_raise(q, KTI_ENOTFOUND, "0x%" PRIx64 " is not the address of a struct page",
			  page);
	return pfn;
}

static struct kti_object virt_to_page(struct kti_query *q, const struct kti_object *arguments)
{
	return kti_op_address(q, page_at(q, pfn_of_virtual(q, number_in(q, *arguments))));
}

static struct kti_object pfn_to_page(struct kti_query *q, const struct kti_object *arguments)
{
	return kti_op_address(q, page_at(q, number_in(q, *arguments)));
}

static struct kti_object page_to_pfn(struct kti_query *q, const struct kti_object *arguments)
{
	return kti_op_integer(q, pfn_of_page(q, number_in(q, *arguments)),
			      q->program->arch->word_size, false);
}

static struct kti_object direct_pointer(struct kti_query *q, uint64_t physical)
{
	uint64_t address = 0;

	if (!q->error && !kti_linux_direct_address(q->program, physical, &address))
		kti_raise(q, KTI_EUNMAPPED, "the direct map lacks the physical address 0x%" PRIx64,
			  physical);
	return kti_op_address(q, kti_object_at(q->program, &kti_void, address));
}

static struct kti_object phys_to_virt(struct kti_query *q, const struct kti_object *arguments)
{
	return direct_pointer(q, number_in(q, *arguments));
}

static struct kti_object page_to_virt(struct kti_query *q, const struct kti_object *arguments)
{
	return direct_pointer(q, pfn_of_page(q, number_in(q, *arguments)) * page_size(q));
}

static struct kti_object virt_to_phys(struct kti_query *q, const struct kti_object *arguments)
{
	uint64_t address = number_in(q, *arguments);

	return kti_op_integer(q, pfn_of_virtual(q, address) * page_size(q) + address % page_size(q),
			      sizeof(uint64_t), false);
}

/* ---- Free pages */

struct frame {
	uint64_t pfn;
	struct kti_object page, zone; /* the zone's address is 0 if none spans the frame */
	/* The compound page or free block that it is part of, or else the page itself. */
	struct kti_object head;
	uint64_t order;
	const char *kind, *owner;
};

static struct kti_iterator *blocks_on(struct kti_query *q, struct kti_object list)
{
	return kti_list(q, list, "page", "lru");
}

static struct kti_iterator *elements_of(struct kti_query *q, struct kti_object holder,
					const char *member)
{
	struct kti_object array = kti_member(q, holder, member);

	return kti_elements(q, array, kti_type_strip(array.type)->length);
}

static struct kti_iterator *blocks_of_order(struct kti_query *q, struct kti_object area)
{
	return kti_nested(q, elements_of(q, area, "free_list"), blocks_on);
}

static struct kti_iterator *free_blocks(struct kti_query *q, struct kti_object zone)
{
	return kti_named(kti_nested(q, elements_of(q, zone, "free_area"), blocks_of_order),
			 "the zone's free blocks");
}

/* Take a block as the frame's if it holds the frame. */
static bool is_in_block(struct kti_query *q, struct frame *frame, struct kti_object head,
			uint64_t order)
{
	if (order >= 64 || (frame->page.address - head.address) / kti_sizeof(q, head) >> order ||
	    q->error)
		return false;
	frame->head = head;
	frame->order = order;
	frame->kind = "free";
	return true;
}

/* Only the first page of a free block is marked, and a block is aligned to its size. */
static bool is_in_buddy_block(struct kti_query *q, struct frame *frame)
{
	uint64_t orders = kti_vmcoreinfo_layout(q, "LENGTH", "zone.free_area");

	for (uint64_t order = 0; order < KTI_MIN(orders, 64) && !q->error; order++) {
		struct kti_object head = page_at(q, frame->pfn >> order << order);

		if (!strcmp(kti_linux_page_type(q, head), "buddy"))
			return is_in_block(q, frame, head, kti_read(q, head, "private"));
	}
	return false;
}

static bool is_on_a_cpus_list(struct kti_query *q, struct frame *frame)
{
	const struct kti_mmu *mmu = &kti_linux_of(q->program)->paging.mmu;
	uint64_t types = KTI_MAX(kti_constant(q, "MIGRATE_PCPTYPES"), 1);

	KTI_FOR(q, own,
		kti_linux_copies(q, kti_follow(q, frame->zone, "per_cpu_pageset|pageset"))) {
		KTI_FOR(q, list, elements_of(q, own, "lists|pcp.lists")) {
			uint64_t order = KTI_KEY(list) / types;

			if (order > COSTLY_ORDER)
				order = mmu->shifts[1] - mmu->shifts[0];
			KTI_FOR(q, head, blocks_on(q, list)) {
				if (!is_in_block(q, frame, head, order))
					continue;
				frame->owner =
					kti_arena_format(q->arena, "CPU %" PRIu64, KTI_KEY(own));
				return true;
			}
		}
	}
	return false;
}

/* ---- Pages in use */

static bool has_flag(struct kti_query *q, struct kti_object page, const char *name)
{
	return kti_linux_page_has(q, page, kti_constant(q, name));
}

/* A compound page keeps its order in its second struct page, which a folio overlays. */
static uint64_t order_of(struct kti_query *q, struct kti_object head)
{
	if (!has_flag(q, head, "PG_head"))
		return 0;
	if (kti_has(head, "compound_order"))
		return kti_read(q, kti_element(q, kti_op_address(q, head), 1), "compound_order");
	return (uint8_t)kti_read(q, kti_struct_at(q, "folio", head.address),
				 "_folio_order|_flags_1");
}

/* Before they had a type in the enum, hugetlb pages were known by their destructor, then by a flag
 * of their second page, and then by a type that a macro named. */
static bool is_old_hugetlb(struct kti_query *q, const struct frame *frame)
{
	struct kti_cursor info = kti_linux_of(q->program)->info;
	struct kti_object second = kti_element(q, kti_op_address(q, frame->head), 1);
	uint64_t mark;

	if (!frame->order)
		return false;
	if (kti_vmcoreinfo_number(info, "NUMBER(PAGE_HUGETLB_MAPCOUNT_VALUE)", 10, &mark))
		return (uint32_t)kti_read(q, frame->head, "page_type") == (uint32_t)mark;
	if (kti_vmcoreinfo_number(info, "NUMBER(PG_hugetlb)", 10, &mark))
		return kti_linux_page_has(q, second, mark);
	if (!kti_vmcoreinfo_number(info, "NUMBER(HUGETLB_PAGE_DTOR)", 10, &mark))
		return false;
	return mark == (kti_has(second, "compound_dtor")
				? kti_read(q, second, "compound_dtor")
				: kti_read(q, kti_struct_at(q, "folio", frame->head.address),
					   "_folio_dtor"));
}

static bool is_users(const struct frame *frame)
{
	return !strcmp(frame->kind, "anonymous") || !strcmp(frame->kind, "page_cache") ||
	       !strcmp(frame->kind, "tmpfs");
}

static void find_file(struct kti_query *q, struct frame *frame)
{
	frame->kind = has_flag(q, frame->head, "PG_swapbacked") ? "tmpfs" : "page_cache";
	frame->owner = kti_linux_path_of(q, kti_follow(q, frame->head, "mapping.host"));
}

/* The mapping's word has other uses, but an address_space is its inode's own. */
static bool has_file(struct kti_query *q, struct kti_object head)
{
	uint64_t mapping = kti_read(q, head, "mapping");

	if (q->error || !mapping || mapping & MAPPING_FLAGS)
		return false;

	bool is_mutual = kti_read(q, head, "mapping.host.i_mapping") == mapping;

	return kti_worked(q) && is_mutual;
}

static void find_vmalloc_area(struct kti_query *q, struct frame *frame)
{
	uint64_t address;

	if (!kti_linux_vmalloc_address(q->program, frame->pfn * page_size(q), &address))
		return;
	frame->kind = "vmalloc";
	KTI_FOR(q, area, kti_linux_vm_structs(q))
		if (address - kti_read(q, area, "addr") < kti_read(q, area, "size"))
			frame->owner = kti_linux_vm_caller(q, q->arena, area);
}

/* A free page can keep stale fields, and so can the later pages of a block that is not compound. */
static void classify(struct kti_query *q, struct frame *frame)
{
	struct kti_object head = frame->head = kti_linux_head_page(q, frame->page);
	const char *type = kti_linux_page_type(q, head);
	bool is_referenced = kti_read(q, head, "_refcount.counter");

	frame->kind = "allocated";
	if (!is_referenced && (!*type || !strcmp(type, "buddy")) &&
	    (is_in_buddy_block(q, frame) || (frame->zone.address && is_on_a_cpus_list(q, frame))))
		return;
	frame->order = order_of(q, head);
	if (*type)
		frame->kind = strcmp(type, "table") != 0 ? type : "page_table";
	else if (is_old_hugetlb(q, frame))
		frame->kind = "hugetlb";
	else if (has_flag(q, head, "PG_reserved"))
		frame->kind = "reserved";
	else if (is_referenced && kti_linux_is_anonymous(q, head) &&
		 (has_flag(q, head, "PG_swapbacked") || has_flag(q, head, "PG_lru")))
		frame->kind = "anonymous";
	else if (is_referenced && has_file(q, head))
		find_file(q, frame);
	else
		find_vmalloc_area(q, frame);
	if (!strcmp(type, "slab"))
		frame->owner = kti_linux_cache_name(
			q, kti_follow(q, kti_struct_at(q, kti_linux_slab_tag(q), head.address),
				      "slab_cache"));
}

/* ---- The view */

/* The enum's later names are other uses of the same bits. */
static struct kti_value *flags_of(struct kti_query *q, struct kti_arena *arena,
				  struct kti_object page)
{
	const struct kti_type *flags = kti_linux_enum(q, "pageflags");
	struct kti_value *names = kti_value_list(arena);

	KTI_EACH(flag, &flags->enumerators) {
		const char *name = kti_after(flag->name, "PG_");

		if (!name)
			break;
		if (kti_linux_page_has(q, page, flag->value))
			kti_put_text(names, NULL, name);
	}
	return names;
}

/* The spans of two nodes can overlap, and then the frame's zone is not known. */
static struct kti_object zone_of(struct kti_query *q, uint64_t pfn)
{
	struct kti_object found = { 0 };
	size_t count = 0;

	KTI_FOR(q, zone, kti_linux_zones(q)) {
		if (pfn - kti_read(q, zone, "zone_start_pfn") <
		    kti_read(q, zone, "spanned_pages")) {
			found = zone;
			count++;
		}
	}
	return count == 1 ? found : (struct kti_object){ 0 };
}

static uint64_t chosen_pfn(struct kti_query *q, const struct kti_rows *out)
{
	uint64_t number = number_in(q, out->object), pfn;
	bool is_pfn = kti_option_given(out->args, "pfn"),
	     is_physical = kti_option_given(out->args, "physical");

	if (is_pfn && is_physical)
		kti_raise(q, KTI_EUSAGE, "a number is either a PFN or a physical address");
	if (is_pfn || is_physical)
		return is_pfn ? number : number / page_size(q);
	return kti_linux_pfn_of(q, number, &pfn) ? pfn : pfn_of_virtual(q, number);
}

static void put_use(struct kti_query *q, struct kti_rows *out, struct frame *frame)
{
	classify(q, frame);
	KTI_CELL(out, "kind", frame->kind);
	KTI_CELL(out, "owner", frame->owner);
	KTI_CELL(out, "head", frame->head.address);
	KTI_CELL(out, "order", frame->order);
	if (q->error || !is_users(frame))
		return;

	uint64_t in_head = (frame->page.address - frame->head.address) / kti_sizeof(q, frame->page);

	KTI_CELL(out, "mapping", kti_read(q, frame->head, "mapping") & ~(uint64_t)MAPPING_FLAGS);
	KTI_CELL(out, "index", kti_read(q, frame->head, "index|__folio_index") + in_head);
	if (!frame->order)
		KTI_CELL(out, "mapcount", kti_read(q, frame->page, "_mapcount.counter") + 1);
}

static void describe_page(struct kti_query *q, struct kti_rows *out)
{
	struct frame frame = { .pfn = chosen_pfn(q, out) };
	uint64_t direct;

	frame.page = page_at(q, frame.pfn);
	frame.zone = zone_of(q, frame.pfn);

	struct kti_object head = kti_linux_head_page(q, frame.page);

	if (q->error)
		return;
	KTI_CELL(out, "page", frame.page.address);
	KTI_CELL(out, "pfn", frame.pfn);
	KTI_CELL(out, "physical", frame.pfn * page_size(q));
	if (kti_linux_direct_address(q->program, frame.pfn * page_size(q), &direct))
		KTI_CELL(out, "virtual", direct);
	if (frame.zone.address) {
		KTI_CELL(out, "node", kti_read(q, frame.zone, "zone_pgdat.node_id"));
		KTI_CELL(out, "zone",
			 kti_read_string(q, kti_read(q, frame.zone, "name"), MAX_NAME));
	}
	KTI_CELL(out, "flags", flags_of(q, &out->arena, head));
	KTI_CELL(out, "refcount", kti_read(q, head, "_refcount.counter"));
	put_use(q, out, &frame);
	kti_end_row(out);
}

static const struct kti_view page = {
	.name = "page",
	.group = KTI_GROUP_MEMORY,
	.summary = "what a page of memory is used for",
	.details = "ADDRESS is that of a struct page, or else any that the kernel has mapped.\n",
	.options = KTI_OPTIONS({ "pfn", KTI_FLAG, .help = "ADDRESS is a page frame number" },
			       { "physical", KTI_FLAG, .help = "ADDRESS is a physical one" }),
	.argument = KTI_EXPRESSION_ARGUMENT,
	.needs_argument = true,
	.usage = "ADDRESS",
	.columns = KTI_COLUMNS(
		{ "page", KTI_AS_ADDRESS, .help = "its struct page" }, { "kind", KTI_AS_TEXT },
		{ "owner", KTI_AS_TEXT, .help = "its file, slab cache, caller of vmalloc or CPU" },
		{ "pfn", KTI_AS_NUMBER }, { "physical", KTI_AS_ADDRESS },
		{ "virtual", KTI_AS_ADDRESS, .help = "in the direct map" },
		{ "node", KTI_AS_NUMBER }, { "zone", KTI_AS_TEXT },
		{ "head", KTI_AS_ADDRESS,
		  .help = "the first struct page of its compound page or free block" },
		{ "order", KTI_AS_NUMBER, .help = "of that" }, { "flags", KTI_AS_LIST },
		{ "refcount", KTI_AS_SIGNED },
		{ "mapcount", KTI_AS_SIGNED,
		  .help = "how often processes map it, unless it is compound" },
		{ "mapping", KTI_AS_ADDRESS, .help = "its struct address_space or anon_vma" },
		{ "index", KTI_AS_NUMBER, .help = "its offset there, in pages" }),
	.is_vertical = true,
	.rows = describe_page,
};

#define CONVERSION(function, argument, result, text)                                   \
	{                                                                              \
		.name = #function, .usage = (argument), .summary = (text), .arity = 1, \
		.call = (function), .type = (result)                                   \
	}

const struct kti_subject kti_linux_page_subject = {
	.views = KTI_VIEWS(&page),
	.walkers = KTI_WALKERS({ .name = "page",
				 .summary = "every struct page",
				 .yields = "page",
				 .key = "pfn",
				 .all = kti_linux_pages },
			       { .name = "free_block",
				 .summary = "the first page of each of a zone's free blocks",
				 .takes = "zone",
				 .yields = "page",
				 .brief = "order=private",
				 .from = free_blocks }),
	.functions = KTI_FUNCTIONS(CONVERSION(virt_to_page, "ADDRESS", "struct page *",
					      "the struct page of a kernel address"),
				   CONVERSION(page_to_virt, "PAGE", "void *",
					      "a struct page's memory in the direct map"),
				   CONVERSION(pfn_to_page, "PFN", "struct page *",
					      "the struct page of a page frame number"),
				   CONVERSION(page_to_pfn, "PAGE", "unsigned long",
					      "the page frame number of a struct page"),
				   CONVERSION(virt_to_phys, "ADDRESS", "unsigned long long",
					      "the physical address of a kernel one"),
				   CONVERSION(phys_to_virt, "PHYSICAL", "void *",
					      "a physical address in the direct map")),
};
