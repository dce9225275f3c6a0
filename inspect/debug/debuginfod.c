/* The library brings in curl and TLS, which take longer to load than most commands take to run. So
 * it is loaded only when it is used. */
#include "inspect/debug/debuginfod.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libdebuginfod.so.1"

struct kti_error *kti_debuginfod_fetch(const char *build_id, struct kti_arena *arena,
				       const char **path)
{
	const char *servers = getenv("DEBUGINFOD_URLS");

	*path = NULL;
	if (!servers || !servers[strspn(servers, " ")])
		return NULL;

	void *library = dlopen(LIBRARY, RTLD_LAZY);
	void *(*begin)(void) = library ? dlsym(library, "debuginfod_begin") : NULL;
	void (*end)(void *) = library ? dlsym(library, "debuginfod_end") : NULL;
	int (*find)(void *, const char *, int, char **) =
		library ? dlsym(library, "debuginfod_find_debuginfo") : NULL;
	void *client = begin && end && find ? begin() : NULL;
	char *found = NULL;

	if (!client)
		return kti_error(KTI_EFAILED,
				 "DEBUGINFOD_URLS is set, but " LIBRARY " cannot be loaded");

	int fd = find(client, build_id, 0, &found); /* A length of 0 means that the id is in hex. */

	end(client);
	if (fd < 0)
		return kti_error(KTI_ENOTFOUND, "debuginfod did not supply build id %s: %s",
				 build_id, strerror(-fd));
	close(fd);
	*path = kti_arena_format(arena, "%s", found);
	free(found);
	return NULL;
}
