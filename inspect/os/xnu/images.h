/* The images that XNU lists: each has a UUID and an address, and neither a name nor a size. */
#ifndef KTI_XNU_IMAGES_H
#define KTI_XNU_IMAGES_H

#include "inspect/debug/unwind/unwind.h"
#include "inspect/format/apple/kcdata_tree.h"

struct kti_xnu_image {
	uint64_t address;
	uint64_t reach; /* the largest offset that is taken to be in the image */
	const uint8_t *uuid;
	bool is_text; /* the address is that of its __TEXT_EXEC, and not of its header */
};

/* In order of address. */
typedef KTI_VECTOR(struct kti_xnu_image) kti_xnu_images;

/* A task's own images, and those of its shared cache. Zeroed means none. */
struct kti_xnu_space {
	kti_xnu_images own, cache;
};

/* The images that a task or a corpse lists as its own. */
kti_xnu_images kti_xnu_images_in(const struct kti_kcdata *node, struct kti_arena *arena);
/* The shared cache that a node describes, or its libraries if those are listed. None if it does not
 * say where that is. */
kti_xnu_images kti_xnu_cache_in(const struct kti_kcdata *node, struct kti_arena *arena);

/* The pc as the nearest image below it, plus an offset. `space` may be NULL. */
struct kti_frame kti_xnu_frame(const struct kti_xnu_space *space, uint64_t pc,
			       struct kti_arena *arena);

#endif
