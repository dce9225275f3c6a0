/* libdwarf and libelf can take a failed allocation for the absence of what was asked for, and an
 * answer would then quietly lack a part. So in this program a failed allocation is the end, unless
 * it is so large that only a corrupt size explains it. */
#include <dlfcn.h>
#include <stdlib.h>

#include "inspect/base/alloc.h"

#ifndef __has_feature
#define __has_feature(name) 0 /* NOLINT(bugprone-reserved-identifier) */
#endif

/* A sanitizer has a heap of its own. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) && \
	!__has_feature(address_sanitizer) && !__has_feature(thread_sanitizer)

#define LARGEST_SOUND ((size_t)1 << 30)

static bool is_looking;

/* Looking may itself allocate, and copes with a failure. */
static void *next(void **known, const char *name)
{
	if (!*known && !is_looking) {
		is_looking = true;
		*known = dlsym(RTLD_NEXT, name);
		is_looking = false;
	}
	return *known;
}

static void *checked(void *memory, size_t count, size_t size)
{
	if (!memory && count && size && count < LARGEST_SOUND / size)
		kti_out_of_memory();
	return memory;
}

void *malloc(size_t size)
{
	static void *known;
	void *(*real)(size_t) = next(&known, "malloc");

	return real ? checked(real(size), 1, size) : NULL;
}

void *calloc(size_t count, size_t size)
{
	static void *known;
	void *(*real)(size_t, size_t) = next(&known, "calloc");

	return real ? checked(real(count, size), count, size) : NULL;
}

void *realloc(void *old, size_t size)
{
	static void *known;
	void *(*real)(void *, size_t) = next(&known, "realloc");

	return real ? checked(real(old, size), 1, size) : NULL;
}

#endif
