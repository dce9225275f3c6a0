#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "inspect/command/triage/triage.h"
#include "inspect/format/crash_folder.h"
#include "inspect/format/pstore/pstore.h"
#include "inspect/io/apport.h"
#include "inspect/io/folder.h"

#define MAX_DEPTH 64

static bool is_our_output(const struct stat *file)
{
	struct stat output;

	return !fstat(STDOUT_FILENO, &output) && output.st_dev == file->st_dev &&
	       output.st_ino == file->st_ino;
}

static int is_visible(const struct dirent *entry)
{
	return *entry->d_name != '.';
}

/* A pipe or a device in a folder could be waited on for ever, and a link to a folder can loop. */
static const char *objection(const char *path, const struct stat *file, int depth)
{
	struct stat link;

	if (!S_ISDIR(file->st_mode))
		return S_ISREG(file->st_mode) ? NULL
					      : "not a regular file; name it to have it read";
	if (!lstat(path, &link) && S_ISLNK(link.st_mode))
		return "a link to a folder; name it to have it followed";
	return depth > MAX_DEPTH ? "folders are nested too deep" : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void find(const char *path, int depth, struct kti_arena *arena, kti_triage_inputs *inputs)
{
	struct kti_triage_input input = { .path = path, .was_found = depth };
	struct dirent **entries;
	struct stat status;
	bool exists = strcmp(path, "-") != 0 && !stat(path, &status);
	int count;

	if (exists && depth && is_our_output(&status))
		return;
	if (exists && depth)
		input.error = objection(path, &status, depth);
	if (input.error || !exists || !S_ISDIR(status.st_mode) || kti_folder_is_pstore(path)) {
		*KTI_PUSH(arena, inputs) = input;
	} else if ((count = scandir(path, &entries, is_visible, alphasort)) < 0) {
		input.error = kti_arena_format(arena, "%s", strerror(errno));
		*KTI_PUSH(arena, inputs) = input;
	} else {
		for (int i = 0; i < count; i++) {
			if (!kti_interrupted)
				find(kti_arena_format(arena, "%s%s%s", path,
						      path[strlen(path) - 1] == '/' ? "" : "/",
						      entries[i]->d_name),
				     depth + 1, arena, inputs);
			free(entries[i]);
		}
		free(entries);
	}
}

void kti_triage_find(const char *path, struct kti_arena *arena, kti_triage_inputs *inputs)
{
	find(path, 0, arena, inputs);
}

struct members {
	struct kti_arena *arena;
	kti_triage_inputs *inputs;
};

static bool add_member(const char *path, void *arg)
{
	struct members *members = arg;

	if (*kti_base_name(path) != '.')
		*KTI_PUSH(members->arena, members->inputs) = (struct kti_triage_input){
			.path = kti_arena_format(members->arena, "%s", path), .was_found = true
		};
	return true;
}

bool kti_triage_find_members(const char *path, struct kti_file *archive, struct kti_arena *arena,
			     kti_triage_inputs *inputs)
{
	/* apport's report is of one crash. */
	if (!kti_succeeded(kti_file_open_stored(archive, path)) || kti_is_package(path) ||
	    !kti_file_is_archive(archive) || kti_file_is_apport(archive))
		return false;
	kti_archive_hold(archive);

	struct kti_error *err =
		kti_archive_walk(path, MAX_DEPTH, add_member, &(struct members){ arena, inputs });

	if (err || !inputs->count)
		*KTI_PUSH(arena, inputs) =
			(struct kti_triage_input){ .path = path,
						   .error = err ? kti_error_to_text(arena, err)
								: "it holds no files" };
	return true;
}
