/* SLUB's debugging data, which follows each object of a cache that slub_debug names. */
#ifndef KTI_LINUX_TRACKS_H
#define KTI_LINUX_TRACKS_H

#include "inspect/os/linux/linux.h"

/* The last allocation of an object, or its last free. NULL if the cache keeps no tracks or that has
 * not happened. A track that was overwritten is an error. */
const struct kti_track *kti_linux_track(struct kti_query *q, struct kti_object cache,
					uint64_t object, bool of_free);

/* What the red zone before the object says. Not known if there is none, or it was overwritten. */
enum kti_object_state kti_linux_red_zone_state(struct kti_query *q, struct kti_object cache,
					       uint64_t object);

#endif
