/* The parts of a slab cache. Each function takes a struct kmem_cache. */
#ifndef KTI_LINUX_SLABINFO_H
#define KTI_LINUX_SLABINFO_H

#include "inspect/os/linux/mm/slab.h"

/* The cache's struct kmem_cache_node on each NUMA node, which is the key. */
struct kti_iterator *kti_linux_cache_nodes(struct kti_query *q, struct kti_object cache);
/* The slabs on those nodes' lists of partly full ones. SLUB keeps full slabs on no list. */
struct kti_iterator *kti_linux_partial_slabs(struct kti_query *q, struct kti_object cache);
/* Every free object of a SLUB cache, with the type void, including those that CPUs hold. If the
 * query has no damage afterwards, the cache's other objects are allocated. */
struct kti_iterator *kti_linux_free_objects(struct kti_query *q, struct kti_object cache);
/* Whether an object of one slab of a SLUB cache is among those. It reads no other slab's list.
 * False proves that the object is allocated only if the query met no error and no damage. */
bool kti_linux_is_free(struct kti_query *q, struct kti_object cache, struct kti_object slab,
		       uint64_t object);
/* The most objects that one slab of a SLUB cache has. */
uint64_t kti_linux_objects_in_slab(struct kti_query *q, struct kti_object cache);

/* False for SLUB without CONFIG_SLUB_DEBUG, and then the next two fail. */
bool kti_linux_counts_slabs(struct kti_query *q);
uint64_t kti_linux_slab_count(struct kti_query *q, struct kti_object cache);
/* The size of all the cache's slabs. Damage that would make it too small is an error. */
uint64_t kti_linux_cache_bytes(struct kti_query *q, struct kti_object cache);

#endif
