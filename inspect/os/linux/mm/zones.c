#include "inspect/os/linux/mm/zones.h"

#include <string.h>

#include "inspect/model/view.h"
#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/lib/enums.h"
#include "inspect/os/linux/lib/wiped.h"

#define MAX_NAME 32

/* ---- Nodes and zones */

static uint64_t length_of(struct kti_object array)
{
	return kti_type_strip(array.type)->length;
}

static struct kti_iterator *all_of(struct kti_query *q, struct kti_object array)
{
	return kti_elements(q, array, length_of(array));
}

static struct kti_object node_at(struct kti_query *q, uint64_t number)
{
	if (!kti_program_symbol(q->program, "node_data"))
		return kti_global(q, "contig_page_data", "struct pglist_data");
	return kti_follow(
		q, kti_element(q, kti_global(q, "node_data", "struct pglist_data *[]"), number),
		"");
}

struct nodes {
	struct kti_iterator iterator; /* its source yields the words of the mask of online nodes */
	uint64_t bits;                /* those that are left of the current word */
};

static bool next_node(struct kti_query *q, struct kti_iterator *self)
{
	uint64_t *bits = &((struct nodes *)self)->bits;

	for (struct kti_object word; !*bits; *bits = kti_read(q, word, "")) {
		if (kti_next(q, self->source, &word))
			continue;
		if (!self->count)
			kti_raise(q, KTI_ECORRUPT, "the dump is damaged: no node is online");
		return false;
	}
	self->key = self->source->key * 8 * q->program->arch->word_size +
		    (unsigned)__builtin_ctzll(*bits);
	self->object = node_at(q, self->key);
	*bits &= *bits - 1;
	return true;
}

struct kti_iterator *kti_linux_nodes(struct kti_query *q)
{
	struct kti_object online = kti_element(q, kti_global(q, "node_states", "nodemask_t []"),
					       kti_constant(q, "N_ONLINE"));

	return kti_named(kti_iterator_new(q, sizeof(struct nodes), next_node,
					  all_of(q, kti_member(q, online, "bits"))),
			 "the NUMA nodes");
}

static bool next_zone(struct kti_query *q, struct kti_iterator *self)
{
	while (kti_next(q, self->source, &self->object))
		if (kti_linux_read_intact(q, self->object, "present_pages"))
			return true;
	return false;
}

static struct kti_iterator *zones_of(struct kti_query *q, struct kti_object node)
{
	struct kti_object zones = kti_member(q, node, "node_zones");
	uint64_t count = kti_linux_read_intact(q, node, "nr_zones");

	if (count > length_of(zones) ||
	    (count && kti_read(q, zones, "[0].zone_pgdat") != node.address))
		kti_raise(q, KTI_ECORRUPT, "its zones are corrupt");
	return kti_elements(q, zones, count);
}

struct kti_iterator *kti_linux_zones(struct kti_query *q)
{
	return kti_named(kti_iterator_new(q, sizeof(struct kti_iterator), next_zone,
					  kti_nested(q, kti_linux_nodes(q), zones_of)),
			 "the zones");
}

static uint64_t boost_of(struct kti_query *q, struct kti_object zone)
{
	return kti_has(zone, "watermark_boost") ? kti_read(q, zone, "watermark_boost") : 0;
}

uint64_t kti_linux_watermark(struct kti_query *q, struct kti_object zone, const char *mark)
{
	struct kti_object marks = kti_member(q, zone, "_watermark|watermark");

	return kti_read(q, kti_element(q, marks, kti_constant(q, mark)), "") + boost_of(q, zone);
}

uint64_t kti_linux_pcp_pages(struct kti_query *q, struct kti_object zone)
{
	uint64_t pages = 0;

	KTI_FOR(q, own, kti_linux_copies(q, kti_follow(q, zone, "per_cpu_pageset|pageset")))
		pages += kti_read(q, own, "count|pcp.count");
	if (pages > kti_read(q, zone, "present_pages"))
		kti_raise(q, KTI_ECORRUPT, "the zone's CPUs hold more pages than it has");
	return pages;
}

/* ---- Counters */

struct counter {
	bool exists, is_of_nodes;
	uint64_t index;
};

/* A search of just the two enums is quick, even for a name that neither has. */
static struct counter find_counter(struct kti_query *q, const char *name)
{
	size_t len = strlen(name);

	for (int of_nodes = 0; of_nodes < 2; of_nodes++) {
		struct kti_type *type =
			kti_linux_enum(q, of_nodes ? "node_stat_item" : "zone_stat_item");

		KTI_EACH(item, &type->enumerators)
			if (!strncmp(item->name, name, len) &&
			    (!item->name[len] || !strcmp(item->name + len, "_B")))
				return (struct counter){ true, of_nodes, item->value };
	}
	return (struct counter){ 0 };
}

bool kti_linux_has_vmstat(struct kti_query *q, const char *name)
{
	return find_counter(q, name).exists;
}

static int64_t total_of(struct kti_query *q, struct counter counter)
{
	const char *array = counter.is_of_nodes ? "vm_node_stat" : "vm_zone_stat";

	return counter.exists
		       ? (int64_t)kti_linux_read_intact(
				 q, kti_element(q, kti_global(q, array, "long []"), counter.index),
				 "")
		       : 0;
}

/* A total is negative for a while if its CPUs have yet to add their part. */
static uint64_t at_least_0(uint64_t count)
{
	return (int64_t)count < 0 ? 0 : count;
}

uint64_t kti_linux_vmstat(struct kti_query *q, const char *name)
{
	return at_least_0((uint64_t)total_of(q, find_counter(q, name)));
}

uint64_t kti_linux_exact_vmstat(struct kti_query *q, const char *name)
{
	struct counter counter = find_counter(q, name);
	uint64_t count = (uint64_t)total_of(q, counter);

	if (!counter.exists)
		return 0;
	KTI_FOR(q, part, counter.is_of_nodes ? kti_linux_nodes(q) : kti_linux_zones(q)) {
		struct kti_object stats =
			kti_follow(q, part, "per_cpu_nodestats|per_cpu_zonestats|pageset");

		KTI_FOR(q, own, kti_linux_copies(q, stats)) {
			struct kti_object deltas =
				kti_member(q, own, "vm_node_stat_diff|vm_stat_diff");

			count += kti_read(q, kti_element(q, deltas, counter.index), "");
		}
	}
	return at_least_0(count);
}

/* ---- The view */

static struct kti_value *free_blocks(struct kti_query *q, struct kti_arena *arena,
				     struct kti_object zone)
{
	struct kti_object areas = kti_member(q, zone, "free_area");
	struct kti_value *counts = kti_value_list(arena);

	for (uint64_t order = 0; order < length_of(areas) && !q->error; order++)
		kti_put(counts, NULL, KTI_UNSIGNED,
			kti_linux_read_intact(q, kti_element(q, areas, order), "nr_free"));
	return counts;
}

static uint64_t free_pages(struct kti_query *q, struct kti_object zone)
{
	struct kti_object counters = kti_member(q, zone, "vm_stat");

	return at_least_0(kti_linux_read_intact(
		q, kti_element(q, counters, kti_constant(q, "NR_FREE_PAGES")), "counter"));
}

static void list_zones(struct kti_query *q, struct kti_rows *out)
{
	uint64_t page = kti_linux_of(q->program)->page_size;

	KTI_FOR(q, zone, kti_linux_zones(q)) {
		KTI_CELL(out, "node", kti_linux_read_intact(q, zone, "zone_pgdat.node_id"));
		KTI_CELL(out, "name", kti_linux_name_at(q, kti_read(q, zone, "name"), MAX_NAME));
		KTI_CELL(out, "address", zone.address);
		KTI_CELL(out, "start", page * kti_read(q, zone, "zone_start_pfn"));
		KTI_CELL(out, "spanned", page * kti_read(q, zone, "spanned_pages"));
		KTI_CELL(out, "present", page * kti_read(q, zone, "present_pages"));
		KTI_CELL(out, "managed",
			 page * kti_read(q, zone, "managed_pages.counter|managed_pages"));
		KTI_CELL(out, "free", page * free_pages(q, zone));
		KTI_CELL(out, "free_on_cpus", page * kti_linux_pcp_pages(q, zone));
		KTI_CELL(out, "min", page * kti_linux_watermark(q, zone, "WMARK_MIN"));
		KTI_CELL(out, "low", page * kti_linux_watermark(q, zone, "WMARK_LOW"));
		KTI_CELL(out, "high", page * kti_linux_watermark(q, zone, "WMARK_HIGH"));
		KTI_CELL(out, "boost", page * boost_of(q, zone));
		KTI_CELL(out, "free_blocks", free_blocks(q, &out->arena, zone));
		kti_end_row(out);
	}
}

static const struct kti_view zones = {
	.name = "zones",
	.group = KTI_GROUP_MEMORY,
	.summary = "zones of memory, with their watermarks and free blocks",
	.details =
		"Below LOW, kswapd reclaims. Below MIN, whoever allocates must reclaim first.\n"
		"FREE-BLOCKS counts blocks of 1, 2, 4 and so on pages, as /proc/buddyinfo does.\n",
	.columns = KTI_COLUMNS(
		{ "node", KTI_AS_NUMBER }, { "name", KTI_AS_TEXT },
		{ "managed", KTI_AS_BYTES, .help = "its share of MemTotal" },
		{ "free", KTI_AS_BYTES }, { "min", KTI_AS_BYTES }, { "low", KTI_AS_BYTES },
		{ "high", KTI_AS_BYTES },
		{ "boost", KTI_AS_BYTES, .help = "the part of each watermark that is temporary",
		  .json_only = true },
		{ "free_on_cpus", KTI_AS_BYTES, .help = "on per-CPU lists, and not in free",
		  .json_only = true },
		{ "start", KTI_AS_ADDRESS, .help = "physical", .json_only = true },
		{ "spanned", KTI_AS_BYTES, .json_only = true },
		{ "present", KTI_AS_BYTES, .json_only = true },
		{ "address", KTI_AS_ADDRESS, .help = "of its struct zone", .json_only = true },
		{ "free_blocks", KTI_AS_LIST, .help = "how many there are of each order" }),
	.rows = list_zones,
};

const struct kti_subject kti_linux_zones_subject = {
	.views = KTI_VIEWS(&zones),
	.walkers = KTI_WALKERS({ .name = "node",
				 .summary = "NUMA nodes",
				 .yields = "pglist_data",
				 .key = "node",
				 .brief = "node_present_pages",
				 .all = kti_linux_nodes },
			       { .name = "zone",
				 .summary = "zones that have memory",
				 .yields = "zone",
				 .brief = "name present_pages",
				 .all = kti_linux_zones }),
};
