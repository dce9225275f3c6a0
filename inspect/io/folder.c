#include "inspect/io/folder.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_subfolder(const struct dirent *entry, const char *path)
{
	struct stat status;

	return entry->d_type == DT_DIR ||
	       (entry->d_type == DT_UNKNOWN && !lstat(path, &status) && S_ISDIR(status.st_mode));
}

/* Links to folders are not followed, since they can loop. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool walk(const char *folder, int depth, kti_path_fn *visit, void *arg)
{
	struct dirent **entries = NULL;
	int count = scandir(folder, &entries, NULL, alphasort);
	const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
	bool goes_on = true;

	kti_check_heap();
	for (int i = 0; i < 2 * count && goes_on && !kti_interrupted; i++) {
		const struct dirent *entry = entries[i % count];
		char *path = kti_format("%s%s%s", folder, slash, entry->d_name);

		if (i < count && !is_subfolder(entry, path))
			goes_on = visit(path, arg);
		else if (i >= count && depth && *entry->d_name != '.' && is_subfolder(entry, path))
			goes_on = walk(path, depth - 1, visit, arg);
		free(path);
	}
	for (int i = 0; i < count; i++)
		free(entries[i]);
	free(entries);
	return goes_on;
}

struct kti_error *kti_folder_walk(const char *path, int depth, kti_path_fn *visit, void *arg)
{
	if (!kti_path_is_folder(path))
		return kti_archive_walk(path, depth, visit, arg);
	if (access(path, R_OK | X_OK))
		return kti_error(KTI_EABSENT, "%s", strerror(errno));
	walk(path, depth, visit, arg);
	return kti_check_interrupt();
}

char *kti_stored_path(const char *path)
{
	char *stored = kti_format("%s", path);

	while (access(stored, F_OK) && (errno == ENOTDIR || *stored == '-') && strrchr(stored, '/'))
		*strrchr(stored, '/') = '\0';
	return stored;
}

const char *kti_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}
