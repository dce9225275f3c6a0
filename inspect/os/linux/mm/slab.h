/* Slab caches, of SLUB or of the older SLAB. */
#ifndef KTI_LINUX_SLAB_H
#define KTI_LINUX_SLAB_H

#include "inspect/os/linux/linux.h"

/* Each struct kmem_cache. Caches that the kernel merged are one, under the first one's name. */
struct kti_iterator *kti_linux_caches(struct kti_query *q);
const char *kti_linux_cache_name(struct kti_query *q, struct kti_object cache);
bool kti_linux_is_slub(struct kti_object cache);
/* The tag of the struct that describes a slab: "slab", or in older kernels "page". */
const char *kti_linux_slab_tag(struct kti_query *q);

#endif
