/* How full each slab cache is.
 *
 * SLUB counts its slabs and objects for each NUMA node, but not its free objects. Those are in
 * three places: in the nodes' partly full slabs, in the slabs that CPUs have taken, and
 * (since 6.18) in sheaves, which are arrays of objects. /proc/slabinfo looks only in the first. */
#include "inspect/os/linux/mm/slabinfo.h"

#include <string.h>

#include "inspect/model/view.h"
#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/lib/wiped.h"

#define MAX_NODES 4096
#define MAX_NAME 256
#define MAX_ORDER 20
#define MAX_SHEAF (1 << 16)
#define ORDER_SHIFT \
	16 /* a kmem_cache_order_objects has a slab's order above its count of objects */

/* ---- Nodes, slabs and sheaves */

static uint64_t node_count(struct kti_query *q)
{
	uint64_t count = kti_program_symbol(q->program, "nr_node_ids")
				 ? kti_read(q, kti_global(q, "nr_node_ids", "unsigned int"), "")
				 : 1;

	if (!count || count > MAX_NODES)
		kti_raise(q, KTI_ECORRUPT, "nr_node_ids is %" PRIu64, count);
	return q->error ? 0 : count;
}

/* The source yields the entries of a cache's array of nodes: pointers, or structs that have one. */
static bool next_node(struct kti_query *q, struct kti_iterator *self)
{
	for (struct kti_object entry; !q->error && kti_next(q, self->source, &entry);) {
		self->object = kti_follow(q, entry, kti_type_is_record(entry.type) ? "node" : "");
		self->key = self->source->key;
		if (self->object.address)
			return true;
	}
	return false;
}

static struct kti_iterator *node_entries(struct kti_query *q, struct kti_object cache)
{
	return kti_elements(q,
			    kti_member(q, cache, kti_has(cache, "per_node") ? "per_node" : "node"),
			    node_count(q));
}

struct kti_iterator *kti_linux_cache_nodes(struct kti_query *q, struct kti_object cache)
{
	return kti_named(
		kti_iterator_new(q, sizeof(struct kti_iterator), next_node, node_entries(q, cache)),
		"the cache's nodes");
}

static struct kti_iterator *partial_slabs_of(struct kti_query *q, struct kti_object node)
{
	const char *tag = kti_linux_slab_tag(q);
	const char *link = kti_has(kti_struct_at(q, tag, 0), "slab_list") ? "slab_list" : "lru";

	return kti_named(
		kti_list(
			q,
			kti_member(q, node, kti_has(node, "partial") ? "partial" : "slabs_partial"),
			tag, link),
		"the partly full slabs");
}

struct kti_iterator *kti_linux_partial_slabs(struct kti_query *q, struct kti_object cache)
{
	return kti_nested(q, kti_linux_cache_nodes(q, cache), partial_slabs_of);
}

/* Each CPU's copy of what a member of the cache points to. There are none if the kernel lacks that
 * member, or the cache does not use it. */
static struct kti_iterator *per_cpu_parts(struct kti_query *q, struct kti_object cache,
					  const char *member)
{
	return kti_has(cache, member) && kti_read(q, cache, member)
		       ? kti_linux_copies(q, kti_follow(q, cache, member))
		       : NULL;
}

/* The free objects of a SLUB cache that are outside its nodes' lists. */
struct stock {
	kti_objects slabs, sheaves;
	KTI_VECTOR(uint64_t) freelists; /* the first object of each list that a CPU has taken */
};

static void add_sheaf(struct kti_query *q, struct kti_arena *arena, struct kti_object sheaf,
		      struct stock *stock)
{
	if (kti_read(q, sheaf, "size") > MAX_SHEAF)
		kti_raise(q, KTI_ECORRUPT, "the sheaf at 0x%" PRIx64 " is corrupt", sheaf.address);
	if (!q->error)
		*KTI_PUSH(arena, &stock->sheaves) = sheaf;
}

/* A barn holds a node's full sheaves. It hangs from the cache's entry for the node, or from the
 * node.
 */
static void add_barns(struct kti_query *q, struct kti_arena *arena, struct kti_object cache,
		      struct stock *stock)
{
	KTI_FOR(q, holder,
		kti_has(cache, "per_node") ? node_entries(q, cache)
					   : kti_linux_cache_nodes(q, cache)) {
		if (!kti_has(holder, "barn") || !kti_read(q, holder, "barn"))
			continue;
		KTI_FOR(q, sheaf,
			kti_list(q, kti_member(q, holder, "barn.sheaves_full"), "slab_sheaf",
				 "barn_list"))
			add_sheaf(q, arena, sheaf, stock);
	}
}

static struct stock read_stock(struct kti_query *q, struct kti_arena *arena,
			       struct kti_object cache)
{
	struct stock stock = { 0 };

	if (!kti_linux_is_slub(cache))
		kti_raise(q, KTI_ENOTFOUND,
			  "only SLUB's free objects can be found, and this kernel has SLAB");
	KTI_FOR(q, own, per_cpu_parts(q, cache, "cpu_slab")) {
		struct kti_object slab = kti_follow(q, own, kti_has(own, "slab") ? "slab" : "page");

		/* A CPU's transaction id starts as its number, and only grows. */
		if (KTI_KEY(own))
			kti_linux_read_intact(q, own, "tid");
		if (slab.address) {
			*KTI_PUSH(arena, &stock.slabs) = slab;
			*KTI_PUSH(arena, &stock.freelists) = kti_read(q, own, "freelist");
		}
		if (kti_has(own, "partial"))
			KTI_FOR(q, spare,
				kti_chain(q, kti_member(q, own, "partial"), kti_linux_slab_tag(q),
					  "next"))
				*KTI_PUSH(arena, &stock.slabs) = spare;
	}
	KTI_FOR(q, own, per_cpu_parts(q, cache, "cpu_sheaves")) {
		add_sheaf(q, arena, kti_follow(q, own, "main"), &stock);
		if (kti_read(q, own, "spare"))
			add_sheaf(q, arena, kti_follow(q, own, "spare"), &stock);
	}
	add_barns(q, arena, cache, &stock);
	return stock;
}

/* ---- Free objects */

/* The size of a slab, and how many objects it has. */
struct geometry {
	uint64_t bytes, objects;
};

/* `member` is "oo" for the cache's usual slab, or "min" for the one that it falls back to. */
static struct geometry geometry_of(struct kti_query *q, struct kti_object cache, const char *member)
{
	uint64_t word = kti_read(q, kti_member(q, cache, member), "x");
	struct geometry slab = { kti_linux_of(q->program)->page_size
					 << KTI_MIN(word >> ORDER_SHIFT, MAX_ORDER),
				 word % (1 << ORDER_SHIFT) };

	if (!slab.objects || word >> ORDER_SHIFT > MAX_ORDER ||
	    slab.objects * kti_read(q, cache, "size") > slab.bytes)
		kti_raise(q, KTI_ECORRUPT, "the size of the cache's slabs is corrupt");
	return slab;
}

struct freelist {
	struct kti_iterator iterator;
	uint64_t first, link_offset, stride, slab_bytes;
	uint64_t random; /* 0 unless the links are obscured, by CONFIG_SLAB_FREELIST_HARDENED */
};

/* A list stays within one slab. */
static bool is_sound_link(const struct freelist *list, uint64_t next)
{
	uint64_t distance = KTI_MAX(next, list->first) - KTI_MIN(next, list->first);

	return !next ||
	       (distance < list->slab_bytes && list->stride && distance % list->stride == 0);
}

/* An obscured link is mixed with its own address, whose bytes newer kernels reverse. */
static uint64_t follow_link(struct kti_query *q, const struct freelist *list, uint64_t object)
{
	size_t word = q->program->arch->word_size;
	uint64_t at = object + list->link_offset, next = kti_read_at(q, at, word);

	if (list->random) {
		uint64_t newer = next ^ list->random ^ __builtin_bswap64(at) >> (64 - 8 * word);

		next = is_sound_link(list, newer) ? newer : next ^ list->random ^ at;
	}
	if (!is_sound_link(list, next))
		kti_raise(q, KTI_ECORRUPT, "the link in the object at 0x%" PRIx64 " is corrupt",
			  object);
	return next;
}

static bool next_on_freelist(struct kti_query *q, struct kti_iterator *self)
{
	const struct freelist *list = (struct freelist *)self;
	uint64_t next = self->count ? follow_link(q, list, self->object.address) : list->first;

	self->object = kti_object_at(q->program, &kti_void, next);
	return next && kti_visit_once(q, self, next);
}

static struct kti_iterator *freelist(struct kti_query *q, struct kti_object cache, uint64_t first)
{
	struct freelist list = { .first = first,
				 .link_offset = kti_read(q, cache, "offset"),
				 .stride = kti_read(q, cache, "size"),
				 .slab_bytes = geometry_of(q, cache, "oo").bytes,
				 .random = kti_has(cache, "random") ? kti_read(q, cache, "random")
								    : 0 };
	struct freelist *self = kti_iterator_new(q, sizeof(*self), next_on_freelist, NULL);

	if (!self)
		return NULL;
	list.iterator = self->iterator;
	*self = list;
	return kti_named(&self->iterator, "the list of free objects");
}

static struct kti_iterator *sheaf_objects(struct kti_query *q, struct kti_object sheaf)
{
	return kti_targets(
		q, kti_elements(q, kti_member(q, sheaf, "objects"), kti_read(q, sheaf, "size")));
}

/* The iterator's `source` yields the nodes' slabs, after the stock has been used up. */
struct free_objects {
	struct kti_iterator iterator;
	struct kti_object cache;
	struct stock stock;
};

/* Set `inner` to the next group of free objects. False if there are no more. */
static bool open_group(struct kti_query *q, struct free_objects *all)
{
	struct stock *stock = &all->stock;
	struct kti_iterator **inner = &all->iterator.inner;
	struct kti_object holder;

	kti_iterator_free(inner);
	if (stock->freelists.count) {
		*inner = freelist(q, all->cache, stock->freelists.items[--stock->freelists.count]);
	} else if (stock->sheaves.count) {
		*inner = sheaf_objects(q, stock->sheaves.items[--stock->sheaves.count]);
	} else {
		if (stock->slabs.count)
			holder = stock->slabs.items[--stock->slabs.count];
		else if (!kti_next(q, all->iterator.source, &holder))
			return false;
		*inner = freelist(q, all->cache, kti_read(q, holder, "freelist"));
	}
	kti_iterator_survive(q, &all->iterator);
	return !q->error;
}

static bool next_free_object(struct kti_query *q, struct kti_iterator *self)
{
	while (!kti_next(q, self->inner, &self->object))
		if (!open_group(q, (struct free_objects *)self))
			return false;
	return true;
}

struct kti_iterator *kti_linux_free_objects(struct kti_query *q, struct kti_object cache)
{
	struct free_objects *self = kti_iterator_new(q, sizeof(*self), next_free_object,
						     kti_linux_partial_slabs(q, cache));

	if (!self)
		return NULL;
	self->cache = cache;
	self->stock = read_stock(q, &self->iterator.arena, cache);
	return kti_named(&self->iterator, "the cache's free objects");
}

static uint64_t unused_in(struct kti_query *q, struct kti_object cache, struct kti_object slab)
{
	uint64_t objects = kti_read(q, slab, "objects"), used = kti_read(q, slab, "inuse");

	if (kti_read(q, slab, "slab_cache") != cache.address || used > objects)
		kti_raise(q, KTI_ECORRUPT, "the slab at 0x%" PRIx64 " is corrupt", slab.address);
	return objects - used;
}

/* Whether the iterator yields that address. *count grows by how many others came before it. */
static bool yields(struct kti_query *q, struct kti_iterator *objects, uint64_t address,
		   uint64_t *count)
{
	KTI_FOR(q, object, objects) {
		if (kti_paging_untag(&kti_linux_of(q->program)->paging, object.address) == address)
			return true;
		++*count;
	}
	return false;
}

bool kti_linux_is_free(struct kti_query *q, struct kti_object cache, struct kti_object slab,
		       uint64_t object)
{
	size_t damage = q->damage;
	uint64_t listed = 0, others = 0;

	if (yields(q, freelist(q, cache, kti_read(q, slab, "freelist")), object, &listed))
		return true;

	struct stock stock = read_stock(q, q->arena, cache);
	uint64_t slab_bytes = geometry_of(q, cache, "oo").bytes;

	KTI_EACH(first, &stock.freelists) {
		uint64_t head = kti_paging_untag(&kti_linux_of(q->program)->paging, *first);

		if (KTI_MAX(head, object) - KTI_MIN(head, object) < slab_bytes &&
		    yields(q, freelist(q, cache, *first), object, &others))
			return true;
	}
	KTI_EACH(sheaf, &stock.sheaves)
		if (yields(q, sheaf_objects(q, *sheaf), object, &others))
			return true;
	if (q->damage == damage && listed != unused_in(q, cache, slab))
		kti_raise(q, KTI_ECORRUPT,
			  "its slab's list of free objects disagrees with its count");
	return false;
}

/* ---- Counts */

/* A sum from which damage has taken a part would pass for the whole. */
static uint64_t if_whole(struct kti_query *q, size_t damage_before, uint64_t sum)
{
	if (q->damage > damage_before)
		kti_raise(q, KTI_ECORRUPT, "a part of the cache is damaged");
	return sum;
}

static uint64_t sum_over_nodes(struct kti_query *q, struct kti_object cache, const char *counter)
{
	size_t damage = q->damage;
	uint64_t sum = 0, nodes = 0;

	KTI_FOR(q, node, kti_linux_cache_nodes(q, cache)) {
		sum += kti_linux_read_intact(q, node, counter);
		nodes++;
	}
	if (!nodes)
		kti_raise(q, KTI_ECORRUPT, "the cache has no node");
	return if_whole(q, damage, sum);
}

bool kti_linux_counts_slabs(struct kti_query *q)
{
	return kti_has(kti_struct_at(q, "kmem_cache_node", 0), "nr_slabs|total_slabs");
}

uint64_t kti_linux_objects_in_slab(struct kti_query *q, struct kti_object cache)
{
	return geometry_of(q, cache, "oo").objects;
}

uint64_t kti_linux_slab_count(struct kti_query *q, struct kti_object cache)
{
	return sum_over_nodes(q, cache,
			      kti_linux_is_slub(cache) ? "nr_slabs.counter" : "total_slabs");
}

static uint64_t count_objects(struct kti_query *q, struct kti_object cache)
{
	return kti_linux_is_slub(cache)
		       ? sum_over_nodes(q, cache, "total_objects.counter")
		       : kti_linux_slab_count(q, cache) * kti_read(q, cache, "num");
}

/* SLUB makes smaller slabs when memory is fragmented. How many follows from the objects that the
 * cache would have had without them. */
uint64_t kti_linux_cache_bytes(struct kti_query *q, struct kti_object cache)
{
	uint64_t slabs = kti_linux_slab_count(q, cache);

	if (!kti_linux_is_slub(cache))
		return slabs * kti_linux_of(q->program)->page_size
		       << KTI_MIN(kti_read(q, cache, "gfporder"), MAX_ORDER);

	struct geometry usual = geometry_of(q, cache, "oo"), least = geometry_of(q, cache, "min");
	uint64_t most = slabs * usual.objects, objects = count_objects(q, cache);
	uint64_t small =
		usual.objects > least.objects && most > objects
			? KTI_MIN((most - objects) / (usual.objects - least.objects), slabs)
			: 0;

	return (slabs - small) * usual.bytes + small * least.bytes;
}

static uint64_t less_free(struct kti_query *q, uint64_t objects, uint64_t unused)
{
	if (unused > objects)
		kti_raise(q, KTI_ECORRUPT, "the cache has more free objects than objects");
	return objects - unused;
}

/* As /proc/slabinfo counts them. */
static uint64_t count_active(struct kti_query *q, struct kti_object cache)
{
	size_t damage = q->damage;
	uint64_t unused = 0;

	if (!kti_linux_is_slub(cache))
		unused = sum_over_nodes(q, cache, "free_objects");
	else
		KTI_FOR(q, slab, kti_linux_partial_slabs(q, cache))
			unused += unused_in(q, cache, slab);
	return less_free(q, count_objects(q, cache), if_whole(q, damage, unused));
}

/* A slab counts the objects on its CPU's list as in use, so that list has to be walked. */
static uint64_t count_stock(struct kti_query *q, struct kti_arena *arena, struct kti_object cache)
{
	size_t damage = q->damage;
	struct stock stock = read_stock(q, arena, cache);
	uint64_t count = 0;

	KTI_EACH(slab, &stock.slabs)
		count += unused_in(q, cache, *slab);
	KTI_EACH(sheaf, &stock.sheaves)
		count += kti_read(q, *sheaf, "size");
	KTI_EACH(first, &stock.freelists)
		KTI_FOR(q, object, freelist(q, cache, *first))
			count++;
	return if_whole(q, damage, count);
}

/* ---- The view */

/* Map the directory of each cache in /sys/kernel/slab to the list of the names that link to it.
 * Only sysfs keeps the names of the caches that the kernel merged. */
static void read_aliases(struct kti_query *q, struct kti_map *aliases)
{
	struct kti_object folder =
		kti_follow(q, kti_global(q, "slab_kset", "struct kset *"), "kobj.sd");
	uint64_t is_link = kti_constant(q, "KERNFS_LINK");

	KTI_FOR(q, entry,
		kti_rbtree(q, kti_member(q, folder, "dir.children.rb_node"), "kernfs_node", "rb")) {
		if (!(kti_read(q, entry, "flags") & is_link))
			continue;

		uint64_t target = kti_read(q, entry, "symlink.target_kn");

		kti_map_add(aliases, NULL, target, kti_value_list(q->arena));
		kti_put_text(kti_map_get(aliases, NULL, target), NULL,
			     kti_linux_name_at(q, kti_read(q, entry, "name"), MAX_NAME));
	}
}

static struct kti_value *merged_into(struct kti_query *q, struct kti_arena *arena,
				     const struct kti_map *aliases, struct kti_object cache)
{
	const struct kti_value *links = kti_map_get(aliases, NULL, kti_read(q, cache, "kobj.sd"));
	const char *own = kti_linux_cache_name(q, cache);
	struct kti_value *names = kti_value_list(arena);

	for (const struct kti_value *link = links ? links->first : NULL; link; link = link->next)
		if (strcmp(link->text, own) != 0)
			kti_put_text(names, NULL, link->text);
	return names;
}

static void put_counts(struct kti_query *q, struct kti_rows *out, struct kti_object cache)
{
	static const char *const keys[] = { "bytes", "slabs", "total", "active", "in_use" };

	if (!kti_linux_counts_slabs(q)) {
		for (size_t i = 0; i < KTI_COUNT(keys); i++)
			kti_cell_unknown(out, keys[i],
					 "the kernel was built without CONFIG_SLUB_DEBUG");
		return;
	}

	size_t damage = q->damage;
	uint64_t active = 0;

	KTI_CELL(out, "active", active = count_active(q, cache));
	if (kti_linux_is_slub(cache))
		KTI_CELL(out, "in_use",
			 less_free(q, if_whole(q, damage, active),
				   count_stock(q, &out->arena, cache)));
	else
		kti_cell_unknown(out, "in_use",
				 "the free objects that SLAB keeps for each CPU are not read");
	KTI_CELL(out, "total", count_objects(q, cache));
	KTI_CELL(out, "slabs", kti_linux_slab_count(q, cache));
	KTI_CELL(out, "bytes", kti_linux_cache_bytes(q, cache));
}

static void list_caches(struct kti_query *q, struct kti_rows *out)
{
	struct kti_map aliases = { 0 };
	const char *no_aliases = "the kernel has no /sys/kernel/slab";
	size_t damage = q->damage;

	if (kti_has(kti_struct_at(q, "kmem_cache", 0), "kobj") &&
	    kti_program_symbol(q->program, "slab_kset")) {
		read_aliases(q, &aliases);
		kti_survive(q, "the names of merged caches");
		no_aliases = q->damage > damage ? "/sys/kernel/slab is damaged" : NULL;
	}
	KTI_FOR(q, cache, kti_linux_caches(q)) {
		KTI_CELL(out, "name", kti_linux_cache_name(q, cache));
		KTI_CELL(out, "address", cache.address);
		KTI_CELL(out, "object_size", kti_read(q, cache, "object_size"));
		KTI_CELL(out, "stride", kti_read(q, cache, "size"));
		put_counts(q, out, cache);
		if (no_aliases)
			kti_cell_unknown(out, "merged", no_aliases);
		else
			KTI_CELL(out, "merged", merged_into(q, &out->arena, &aliases, cache));
		kti_end_row(out);
	}
	kti_map_free(&aliases);
}

static const struct kti_view slabs = {
	.name = "slabs",
	.group = KTI_GROUP_MEMORY,
	.summary = "slab caches, the largest first",
	.details =
		"ACTIVE is as in /proc/slabinfo, which counts the free objects that CPUs hold. IN-USE\n"
		"leaves those out. A cache also holds the objects of those that were MERGED into it.\n",
	.columns = KTI_COLUMNS(
		{ "name", KTI_AS_TEXT },
		{ "bytes", KTI_AS_BYTES, .title = "SIZE", .help = "of all its slabs" },
		{ "object_size", KTI_AS_NUMBER, .title = "OBJECT",
		  .help = "in bytes, as its creator asked" },
		{ "in_use", KTI_AS_NUMBER, .help = "objects that are allocated" },
		{ "active", KTI_AS_NUMBER, .help = "those, and the free ones that CPUs hold" },
		{ "total", KTI_AS_NUMBER, .help = "objects that its slabs have room for" },
		{ "slabs", KTI_AS_NUMBER, .json_only = true },
		{ "stride", KTI_AS_NUMBER, .help = "bytes from one object to the next",
		  .json_only = true },
		{ "address", KTI_AS_ADDRESS, .help = "of its struct kmem_cache",
		  .json_only = true },
		{ "merged", KTI_AS_LIST, .help = "the names of the caches that share it" }),
	.order = "-bytes",
	.rows = list_caches,
};

const struct kti_subject kti_linux_slabinfo_subject = {
	.views = KTI_VIEWS(&slabs),
	.walkers = KTI_WALKERS({ .name = "slab_node",
				 .summary = "a slab cache's part on each NUMA node",
				 .takes = "kmem_cache",
				 .yields = "kmem_cache_node",
				 .key = "node",
				 .from = kti_linux_cache_nodes },
			       { .name = "slab_partial",
				 .summary = "a cache's partly full slabs that no CPU holds",
				 .takes = "kmem_cache",
				 .from = kti_linux_partial_slabs },
			       { .name = "slab_free",
				 .summary = "a cache's free objects",
				 .takes = "kmem_cache",
				 .from = kti_linux_free_objects }),
};
