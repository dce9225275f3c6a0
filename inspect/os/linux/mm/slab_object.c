/* The slab object at an address: whether it is free, and who allocated and freed it. */
#include "inspect/os/linux/mm/page.h"
#include "inspect/os/linux/mm/slabinfo.h"
#include "inspect/os/linux/mm/tracks.h"

static void check_cache(struct kti_query *q, struct kti_object cache)
{
	KTI_FOR(q, known, kti_linux_caches(q))
		if (known.address == cache.address)
			return;
	kti_raise(q, KTI_ECORRUPT, "its slab's cache, 0x%" PRIx64 ", is not a cache",
		  cache.address);
}

/* KASAN holds freed objects back from their slabs, where they pass for allocated ones. */
static bool has_quarantine(struct kti_program *program)
{
	return kti_program_symbol(program, "kasan_quarantine_put") ||
	       kti_program_symbol(program, "quarantine_put");
}

/* A write after a free often breaks the list of free objects, and then a red zone may still tell.
 */
static enum kti_object_state state_of(struct kti_query *q, struct kti_object cache,
				      struct kti_object slab, uint64_t object)
{
	size_t damage = q->damage;
	bool is_free = kti_linux_is_free(q, cache, slab, object);

	kti_survive(q, "whether the object at 0x%" PRIx64 " is free", object);
	if (is_free)
		return KTI_OBJECT_FREE;
	if (has_quarantine(q->program))
		return KTI_OBJECT_UNKNOWN;
	if (q->damage == damage)
		return KTI_OBJECT_ALLOCATED;

	enum kti_object_state state = kti_linux_red_zone_state(q, cache, object);

	kti_worked(q);
	return state;
}

/* The track of a free outlasts the next allocation, and is then of an earlier object. */
static void add_tracks(struct kti_query *q, struct kti_object cache, struct kti_fact *fact)
{
	fact->allocated = kti_linux_track(q, cache, fact->span.start, false);
	kti_survive(q, "who allocated the object");
	if (fact->state != KTI_OBJECT_ALLOCATED)
		fact->freed = kti_linux_track(q, cache, fact->span.start, true);
	kti_survive(q, "who freed the object");
}

/* `start` is the address of the slab's memory. */
static void add_object(struct kti_query *q, struct kti_object slab, uint64_t start,
		       uint64_t address, kti_facts *facts)
{
	struct kti_object cache = kti_follow(q, slab, "slab_cache");

	check_cache(q, cache);

	const char *name = kti_linux_cache_name(q, cache);
	bool is_slub = kti_linux_is_slub(cache);
	uint64_t stride = kti_read(q, cache, "size");
	uint64_t count = is_slub ? kti_read(q, slab, "objects") : kti_read(q, cache, "num");
	uint64_t first =
		is_slub ? start + kti_read(q, cache, "red_left_pad") : kti_read(q, slab, "s_mem");
	uint64_t index = stride ? (address - first) / stride : count;
	struct kti_span object = { first + index * stride, kti_read(q, cache, "object_size") };

	if (q->error || index >= count || !kti_span_has(object, address)) {
		kti_add_fact(q, facts, "slab", name, (struct kti_span){ 0 },
			     "between the objects of the cache %s", name);
		return;
	}

	enum kti_object_state state =
		is_slub ? state_of(q, cache, slab, object.start) : KTI_OBJECT_UNKNOWN;

	kti_add_fact(q, facts, "slab", name, object, "%s %s object",
		     state == KTI_OBJECT_FREE        ? "a free"
		     : state == KTI_OBJECT_ALLOCATED ? "an allocated"
						     : "an allocated or free",
		     name);
	if (q->error || !is_slub)
		return;
	KTI_LAST(facts)->state = state;
	add_tracks(q, cache, KTI_LAST(facts));
}

static void find_slab(struct kti_query *q, uint64_t address, uint64_t physical, kti_facts *facts)
{
	uint64_t page_size = kti_linux_of(q->program)->page_size;
	struct kti_object page = kti_linux_page(q, physical);
	uint64_t size = kti_sizeof(q, page);

	if (!page.address || !size)
		return;

	struct kti_object head = kti_linux_head_page(q, page);
	uint64_t start =
		address - physical % page_size - (page.address - head.address) / size * page_size;

	if (kti_linux_is_slab(q, head))
		add_object(q, kti_struct_at(q, kti_linux_slab_tag(q), head.address), start, address,
			   facts);
}

static void whatis(struct kti_query *q, uint64_t address, kti_facts *facts)
{
	uint64_t physical;

	if (!kti_linux_of(q->program)->paging.physical) {
		kti_raise(q, KTI_EFAILED, "slabs cannot be found without physical memory");
	} else if (kti_linux_is_direct(q->program, address, &physical)) {
		find_slab(q, address, physical, facts);
		kti_explain(q, "whether it is in a slab");
	}
}

const struct kti_subject kti_linux_slab_object_subject = { .whatis = whatis };
