#include "inspect/os/linux/mm/slab.h"

#include "inspect/os/linux/lib/wiped.h"

#define MAX_NAME 256

struct kti_iterator *kti_linux_caches(struct kti_query *q)
{
	return kti_named(
		kti_list(q, kti_global(q, "slab_caches", "struct list_head"), "kmem_cache", "list"),
		"the list of slab caches");
}

const char *kti_linux_cache_name(struct kti_query *q, struct kti_object cache)
{
	return kti_linux_name_at(q, kti_read(q, cache, "name"), MAX_NAME);
}

bool kti_linux_is_slub(struct kti_object cache)
{
	return kti_has(cache, "red_left_pad");
}

const char *kti_linux_slab_tag(struct kti_query *q)
{
	return kti_has(kti_struct_at(q, "page", 0), "slab_cache") ? "page" : "slab";
}

const struct kti_subject kti_linux_slab_subject = {
	.walkers = KTI_WALKERS({ .name = "slab_cache",
				 .summary = "slab caches",
				 .yields = "kmem_cache",
				 .brief = "name object_size",
				 .all = kti_linux_caches }),
};
