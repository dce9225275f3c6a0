/* The library brings in curl and TLS, which take longer to load than most commands take to run. So
 * it is loaded only when it is used. */
#include "inspect/debug/image/debuginfod.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libdebuginfod.so.1"

void (*kti_download_progress)(const struct kti_download *download);

typedef int find_fn(void *client, const char *build_id, int len, char **path);

static struct {
	void *(*begin)(void);
	void (*end)(void *client);
	find_fn *find_debuginfo, *find_executable;
	void (*set_progressfn)(void *client, int (*progress)(void *client, long done, long total));
	void (*set_user_data)(void *client, void *data);
	void *(*get_user_data)(void *client);
	const char *(*get_url)(void *client);
} library;

#define BIND(handle, name) (library.name = dlsym(handle, "debuginfod_" #name))

static bool load_library(void)
{
	void *handle = dlopen(LIBRARY, RTLD_LAZY);

	return handle && BIND(handle, begin) && BIND(handle, end) && BIND(handle, find_debuginfo) &&
	       BIND(handle, find_executable) && BIND(handle, set_progressfn) &&
	       BIND(handle, set_user_data) && BIND(handle, get_user_data) && BIND(handle, get_url);
}

/* Until there is a URL, the numbers count rounds of waiting or files in the cache. */
static int on_progress(void *client, long done, long total)
{
	struct kti_download *download = library.get_user_data(client);

	if ((download->url = library.get_url(client))) {
		download->done = (uint64_t)KTI_MAX(done, 0);
		download->total = (uint64_t)KTI_MAX(total, 0);
	}
	if (kti_download_progress)
		kti_download_progress(download);
	return kti_interrupted;
}

static struct kti_error *open_checked(const char *path, const char *build_id, bool needs_dwarf,
				      struct kti_image **image)
{
	KTI_TRY(kti_image_open(path, image));

	bool is_right = (*image)->build_id && !strcmp((*image)->build_id, build_id);

	if (is_right && (!needs_dwarf || (*image)->has_dwarf))
		return NULL;
	kti_image_close(*image);
	*image = NULL;
	return kti_error(KTI_EFAILED,
			 is_right ? "it has no debug information" : "it has another build id");
}

static struct kti_error *fetch(const char *build_id, bool is_debuginfo, struct kti_image **image)
{
	struct kti_download download = { .build_id = build_id };
	void *client = load_library() ? library.begin() : NULL;
	struct kti_error *err;
	char *path = NULL;

	if (!client)
		return kti_error(KTI_EFAILED,
				 "DEBUGINFOD_URLS is set, but " LIBRARY " cannot be loaded");
	library.set_user_data(client, &download);
	library.set_progressfn(client, on_progress);

	/* A length of 0 means that the id is in hex. */
	int fd = (is_debuginfo ? library.find_debuginfo : library.find_executable)(client, build_id,
										   0, &path);
	const char *url = library.get_url(client);

	download.url = url;
	download.is_over = true;
	if (kti_download_progress)
		kti_download_progress(&download);
	if (fd < 0) {
		err = kti_error(KTI_ENOTFOUND, "debuginfod did not supply %sbuild id %s: %s",
				is_debuginfo ? "" : "the code of ", build_id, strerror(-fd));
	} else {
		close(fd);
		if ((err = open_checked(path, build_id, is_debuginfo, image)))
			err = kti_error_wrap(err, "%s is not the file that was asked for, and %s",
					     url ? url : path,
					     unlink(path) ? "is still in debuginfod's cache"
							  : "was not kept");
	}
	library.end(client);
	free(path);
	return err;
}

void kti_debuginfod_fetch(const char *build_id, struct kti_report *report, struct kti_image **image)
{
	const char *servers = getenv("DEBUGINFOD_URLS");
	struct kti_image *debug = NULL;

	if (!servers || !servers[strspn(servers, " ")] || !kti_is_build_id(build_id))
		return;

	struct kti_error *err = fetch(build_id, true, &debug);

	if (debug) {
		debug->stripped = *image;
		*image = debug;
		if (!kti_image_has_code(debug) && !debug->is_relocatable && !debug->stripped)
			err = fetch(build_id, false, &debug->stripped);
	}
	if (err)
		kti_report_note(report, "%s", err->message);
	kti_error_free(err);
}
