/* Paths of members, as object.h describes them, compiled to offsets once for each type. */
#ifndef KTI_PATH_H
#define KTI_PATH_H

#include "inspect/base/map.h"
#include "inspect/debug/types/type.h"

#define KTI_MAX_PATH_POINTERS 8

/* The way from an object to where a path leads. Each offset counts from where the pointer before
 * it led, or else from the object. */
struct kti_route {
	struct kti_member end;
	size_t pointer_count;
	uint64_t pointers[KTI_MAX_PATH_POINTERS]; /* the offset of each pointer to follow */
};

/* A zeroed cache is empty. The sources of the types that it is asked about must outlive it. */
struct kti_routes {
	struct kti_map known;
	struct kti_arena arena;
	struct kti_route latest; /* for a type that has no source, and so may be short-lived */
};

/* The route, which lasts until the next call, or NULL if the type has no such path. In that case
 * *err is set, unless `err` is NULL. */
const struct kti_route *kti_route_of(struct kti_routes *routes, struct kti_type *type,
				     const char *path, struct kti_error **err);
void kti_routes_free(struct kti_routes *routes);

#endif
