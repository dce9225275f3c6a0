#include "inspect/debug/types/path.h"

#include <stdlib.h>
#include <string.h>

static struct kti_error *follow_pointer(struct kti_route *route)
{
	const struct kti_type *type = kti_type_strip(route->end.type);

	if (type->kind != KTI_POINTER)
		return NULL;
	if (route->pointer_count == KTI_MAX_PATH_POINTERS)
		return kti_error(KTI_EFAILED, "a path follows over %d pointers",
				 KTI_MAX_PATH_POINTERS);
	route->pointers[route->pointer_count++] = route->end.bit_offset / 8;
	route->end = (struct kti_member){ .type = type->target };
	return NULL;
}

static struct kti_error *add_member(struct kti_route *route, const char *name, size_t len)
{
	KTI_TRY(follow_pointer(route));

	uint64_t base = route->end.bit_offset;

	KTI_TRY(kti_type_member(route->end.type, name, len, &route->end));
	route->end.bit_offset += base;
	return NULL;
}

static struct kti_error *add_index(struct kti_route *route, uint64_t index)
{
	const struct kti_type *type = kti_type_strip(route->end.type);
	uint64_t size = 0;

	if (type->kind != KTI_POINTER &&
	    (type->kind != KTI_ARRAY || (type->length && index >= type->length)))
		return kti_type_error(KTI_ENOTFOUND, "", route->end.type, " has no such element");
	KTI_TRY(follow_pointer(route));
	KTI_TRY(kti_type_size(type->target, &size));
	route->end.type = type->target;
	route->end.bit_offset += 8 * index * size;
	return NULL;
}

/* Compile the alternative that `path` starts with. */
static struct kti_error *compile_one(struct kti_type *type, const char *path,
				     struct kti_route *route)
{
	*route = (struct kti_route){ .end.type = type };
	for (size_t len; *path && *path != '|'; path += len + (path[len] == '.')) {
		len = 1 + strcspn(path + 1, ".[|");
		KTI_TRY(*path == '[' ? add_index(route, strtoull(path + 1, NULL, 10))
				     : add_member(route, path, len));
	}
	return NULL;
}

/* If no alternative exists, the error is that of the first. */
static struct kti_error *compile(struct kti_type *type, const char *path, struct kti_route *route)
{
	struct kti_error *first = compile_one(type, path, route);

	while (kti_error_is(first, KTI_ENOTFOUND) && (path = strchr(path, '|'))) {
		struct kti_error *err = compile_one(type, ++path, route);

		if (!kti_error_is(err, KTI_ENOTFOUND)) {
			kti_error_free(first);
			return err;
		}
		kti_error_free(err);
	}
	return first;
}

const struct kti_route *kti_route_of(struct kti_routes *routes, struct kti_type *type,
				     const char *path, struct kti_error **err)
{
	static struct kti_route missing;
	const struct kti_type *real = kti_type_strip(type);
	struct kti_route *route = kti_map_get(&routes->known, path, (uintptr_t)real);

	if (route && (route != &missing || !err))
		return route == &missing ? NULL : route;

	struct kti_route made;
	struct kti_error *failure = compile(type, path, &made);

	routes->latest = made;
	if (!route && real->source && (!failure || failure->code == KTI_ENOTFOUND)) {
		route = failure ? &missing : KTI_NEW(&routes->arena, struct kti_route);
		if (!failure)
			*route = made;
		kti_map_add(&routes->known, kti_arena_text(&routes->arena, path, strlen(path)),
			    (uintptr_t)real, route);
	}
	if (!failure)
		return &routes->latest;
	if (err)
		*err = failure;
	else
		kti_error_free(failure);
	return NULL;
}

void kti_routes_free(struct kti_routes *routes)
{
	kti_map_free(&routes->known);
	kti_arena_free(&routes->arena);
}
