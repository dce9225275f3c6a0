/* The objects of a SLUB cache. Its full slabs are on no list, so they are sought among the struct
 * pages, until as many have been found as the cache counts. */
#include <string.h>

#include "inspect/model/view.h"
#include "inspect/os/linux/mm/page.h"
#include "inspect/os/linux/mm/slabinfo.h"

struct slabs {
	struct kti_iterator iterator;
	struct kti_object cache, slab;
	uint64_t expected; /* UINT64_MAX if the kernel does not count them */
};

static bool next_slab(struct kti_query *q, struct kti_iterator *self)
{
	struct slabs *slabs = (struct slabs *)self;

	for (struct kti_object page;
	     self->count < slabs->expected && kti_next(q, self->source, &page);) {
		self->object = kti_object_beside(page, slabs->slab.type, page.address);
		self->key = self->source->key;
		if (kti_read(q, self->object, "slab_cache") == slabs->cache.address &&
		    kti_linux_head_page(q, page).address == page.address &&
		    kti_linux_is_slab(q, page))
			return true;
	}
	if (self->count < slabs->expected && slabs->expected != UINT64_MAX)
		kti_raise(q, KTI_ECORRUPT, "only %zu of %" PRIu64 " were found", self->count,
			  slabs->expected);
	return false;
}

static struct kti_iterator *slabs_of(struct kti_query *q, struct kti_object cache)
{
	struct kti_object slab = kti_struct_at(q, kti_linux_slab_tag(q), 0);
	uint64_t expected = kti_linux_counts_slabs(q) ? kti_linux_slab_count(q, cache) : UINT64_MAX;
	struct slabs *self = kti_iterator_new(q, sizeof(*self), next_slab, kti_linux_pages(q));

	if (!self)
		return NULL;
	self->cache = cache;
	self->slab = slab;
	self->expected = expected;
	return kti_named(&self->iterator, "the cache's slabs");
}

/* The iterator's `seen` has the free objects. */
struct objects {
	struct kti_iterator iterator;
	struct kti_object cache;
	uint64_t next, left, stride; /* in the current slab */
};

static bool open_slab(struct kti_query *q, struct objects *objects)
{
	struct kti_iterator *slabs = objects->iterator.source;
	struct kti_object slab;
	uint64_t start;

	if (!kti_next(q, slabs, &slab))
		return false;

	uint64_t count = kti_read(q, slab, "objects");

	if (count > kti_linux_objects_in_slab(q, objects->cache) ||
	    !kti_linux_direct_address(q->program, slabs->key * kti_linux_of(q->program)->page_size,
				      &start))
		kti_raise(q, KTI_ECORRUPT, "the slab at 0x%" PRIx64 " is corrupt", slab.address);
	else
		objects->next = start + kti_read(q, objects->cache, "red_left_pad");
	objects->left = q->error ? 0 : count;
	return true;
}

static bool next_object(struct kti_query *q, struct kti_iterator *self)
{
	struct objects *objects = (struct objects *)self;

	do {
		while (!objects->left)
			if (!open_slab(q, objects))
				return false;
		self->object = kti_object_at(q->program, &kti_void, objects->next);
		objects->next += objects->stride;
		objects->left--;
	} while (kti_map_get(
		&self->seen, NULL,
		kti_paging_untag(&kti_linux_of(q->program)->paging, self->object.address)));
	return true;
}

static struct kti_iterator *allocated_objects(struct kti_query *q, struct kti_object cache)
{
	struct objects *self = kti_iterator_new(q, sizeof(*self), next_object, slabs_of(q, cache));
	size_t damage = q->damage;

	if (!self)
		return NULL;
	self->cache = cache;
	self->stride = kti_read(q, cache, "size");
	KTI_FOR(q, object, kti_linux_free_objects(q, cache))
		kti_map_add(&self->iterator.seen, NULL,
			    kti_paging_untag(&kti_linux_of(q->program)->paging, object.address),
			    self);
	if (q->damage > damage)
		kti_raise(q, KTI_ECORRUPT,
			  "the cache's free objects cannot all be told from the others");

	struct kti_iterator *iterator = &self->iterator;

	if (q->error)
		kti_iterator_free(&iterator);
	return q->error ? NULL : kti_named(iterator, "the cache's objects");
}

static void list_objects(struct kti_query *q, struct kti_rows *out)
{
	bool wants_free = kti_option_given(out->args, "free");
	struct kti_object cache = { 0 };

	KTI_FOR(q, each, kti_linux_caches(q)) {
		if (!strcmp(kti_linux_cache_name(q, each), out->argument)) {
			cache = each;
			break;
		}
	}
	if (!cache.address)
		kti_raise(
			q, KTI_ENOTFOUND,
			"there is no cache %s; `slabs` shows which cache it was merged into, if any",
			out->argument);
	if (q->error)
		return;
	KTI_FOR(q, object,
		wants_free ? kti_linux_free_objects(q, cache) : allocated_objects(q, cache)) {
		KTI_CELL(out, "address", object.address);
		KTI_CELL(out, "first_word",
			 kti_read_at(q, object.address, q->program->arch->word_size));
		kti_end_row(out);
	}
}

static const struct kti_view objects = {
	.name = "objects",
	.group = KTI_GROUP_MEMORY,
	.summary = "the allocated objects of a slab cache",
	.details = "This reads the struct pages, which takes a while on a large machine.\n",
	.options = KTI_OPTIONS({ "free", KTI_FLAG, .help = "the free objects instead" }),
	.argument = KTI_WORD_ARGUMENT,
	.needs_argument = true,
	.usage = "CACHE",
	.columns = KTI_COLUMNS({ "address", KTI_AS_ADDRESS },
			       { "first_word", KTI_AS_ADDRESS, .help = "of its contents" }),
	.if_empty = "the cache has no such objects",
	.rows = list_objects,
};

const struct kti_subject kti_linux_objects_subject = {
	.views = KTI_VIEWS(&objects),
	.walkers = KTI_WALKERS({ .name = "slab",
				 .summary = "all of a cache's slabs",
				 .takes = "kmem_cache",
				 .key = "pfn",
				 .from = slabs_of },
			       { .name = "slab_object",
				 .summary = "a cache's allocated objects",
				 .takes = "kmem_cache",
				 .from = allocated_objects }),
};
