#include "inspect/debug/search.h"

#include <dirent.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "inspect/base/text.h"
#include "inspect/source/file.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define MAX_FOLDER_DEPTH 12

struct search {
	const struct kti_wanted_image *wanted;
	struct kti_arena arena;
	struct kti_image *best;
	const char *near_miss; /* describes the first image that was the wrong one */
};

static const char *release_of(const struct search *search, struct kti_image *image)
{
	return search->wanted->release_of ? search->wanted->release_of(image) : NULL;
}

static bool same(const char *a, const char *b)
{
	return a && b && !strcmp(a, b);
}

static bool matches(const struct search *search, struct kti_image *image)
{
	const struct kti_wanted_image *wanted = search->wanted;

	if (image->machine != wanted->machine || image->is_relocatable)
		return false;
	if (wanted->build_id)
		return same(wanted->build_id, image->build_id);
	return same(wanted->release, release_of(search, image));
}

static const char *identity(struct search *search, const char *build_id, const char *release)
{
	return kti_arena_format(&search->arena, "%s%s%s%s%s",
				build_id ? "build id " : "no build id", build_id ? build_id : "",
				release ? " (" : "", release ? release : "", release ? ")" : "");
}

static const char *mismatch(struct search *search, struct kti_image *image)
{
	const struct kti_wanted_image *wanted = search->wanted;

	if (image->is_relocatable)
		return kti_arena_format(&search->arena, "%s is a module, not a kernel",
					image->path);
	return kti_arena_format(
		&search->arena, "%s does not match: it has %s, and the kernel that crashed has %s",
		image->path, identity(search, image->build_id, release_of(search, image)),
		identity(search, wanted->build_id, wanted->release));
}

/* A stripped image will do, but one with DWARF may yet turn up. */
static bool is_done(const struct search *search)
{
	return search->best && search->best->has_dwarf;
}

static void consider(struct search *search, struct kti_image *image, bool is_likely)
{
	if (!matches(search, image)) {
		if (is_likely && !search->near_miss)
			search->near_miss = mismatch(search, image);
	} else if (!search->best || (image->has_dwarf && !is_done(search))) {
		struct kti_image *worse = search->best;

		search->best = image;
		image = worse;
	}
	kti_image_close(image);
}

static void try_path(struct search *search, const char *path)
{
	static const char *const kernel_names[] = { "vmlinux", "kernel", NULL };
	const char *slash = strrchr(path, '/');
	struct kti_image *image;

	if (!is_done(search) && kti_path_is_image(path) &&
	    kti_succeeded(kti_image_open(path, &image)))
		consider(search, image,
			 kti_starts_with_any(slash ? slash + 1 : path, kernel_names));
}

static bool is_folder(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISDIR(status.st_mode);
}

/* Files first, then subfolders. Links to folders are not followed, since they can loop. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void try_folder(struct search *search, const char *folder, int depth)
{
	struct dirent **entries = NULL;
	int count = is_done(search) ? 0 : scandir(folder, &entries, NULL, alphasort);

	for (int i = 0; i < 2 * count && !is_done(search) && !kti_interrupted; i++) {
		const char *name = entries[i % count]->d_name;
		char *path = kti_format("%s/%s", folder, name);
		struct stat status;

		if (i < count)
			try_path(search, path);
		else if (depth && *name != '.' && !lstat(path, &status) && S_ISDIR(status.st_mode))
			try_folder(search, path, depth - 1);
		free(path);
	}
	for (int i = 0; i < count; i++)
		free(entries[i]);
	free(entries);
}

static void try_usual_places(struct search *search)
{
	const struct kti_wanted_image *wanted = search->wanted;
	const char *id = wanted->build_id, *release = wanted->release;
	struct kti_arena *arena = &search->arena;

	if (wanted->target_path)
		try_folder(search, dirname(kti_arena_format(arena, "%s", wanted->target_path)), 0);
	if (wanted->recorded_path)
		try_path(search, wanted->recorded_path);
	if (id && strlen(id) > 2)
		try_path(search, kti_arena_format(arena, DEBUG_ROOT "/.build-id/%.2s/%s.debug", id,
						  id + 2));
	if (release && !strchr(release, '/')) {
		try_path(search, kti_arena_format(arena, DEBUG_ROOT "/boot/vmlinux-%s", release));
		try_path(search,
			 kti_arena_format(arena, DEBUG_ROOT "/lib/modules/%s/vmlinux", release));
	}
}

static struct kti_error *try_named_file(struct search *search, const char *path, bool force,
					struct kti_report *report)
{
	const struct kti_wanted_image *wanted = search->wanted;
	struct kti_image *image;

	KTI_TRY(kti_error_wrap(kti_image_open(path, &image), "%s", path));

	bool cannot_tell = !wanted->build_id && !(wanted->release && wanted->release_of);

	if (!search->best && !matches(search, image) && !image->is_relocatable &&
	    image->machine == wanted->machine && (force || cannot_tell)) {
		kti_report_note(report, "%s; names, lines and values may be wrong",
				cannot_tell
					? "the target has no build id to check the kernel image by"
					: mismatch(search, image));
		search->best = image;
	} else {
		consider(search, image, true);
	}
	return NULL;
}

static struct kti_error *run(struct search *search, const struct kti_search_options *options,
			     struct kti_report *report)
{
	const struct kti_wanted_image *wanted = search->wanted;

	if (options->disabled)
		return kti_error(KTI_ENOTFOUND, "--no-debuginfo rules out the kernel image");
	for (size_t i = 0; i < options->path_count; i++) {
		if (is_folder(options->paths[i]))
			try_folder(search, options->paths[i], MAX_FOLDER_DEPTH);
		else
			KTI_TRY(try_named_file(search, options->paths[i], options->force, report));
	}
	if (!options->path_count)
		try_usual_places(search);
	if (search->best) {
		if (!wanted->build_id && matches(search, search->best))
			kti_report_note(
				report,
				"the target has no build id, so %s was matched by its release alone",
				search->best->path);
		return NULL;
	}

	const char *who = identity(search, wanted->build_id, wanted->release);

	if (options->path_count && search->near_miss)
		return kti_error(KTI_EFAILED, "%s; use the right image, or insist with --force",
				 search->near_miss);
	if (options->path_count)
		return kti_error(KTI_EFAILED, "no kernel image given with -k matches %s", who);
	if (search->near_miss)
		return kti_error(KTI_ENOTFOUND, "%s; give the right kernel image with -k",
				 search->near_miss);
	return kti_error(KTI_ENOTFOUND, "no kernel image with %s was found; give it with -k", who);
}

struct kti_error *kti_search_image(const struct kti_search_options *options,
				   const struct kti_wanted_image *wanted, struct kti_report *report,
				   struct kti_image **image)
{
	struct search search = { .wanted = wanted };
	struct kti_error *err = run(&search, options, report);

	if (err)
		kti_image_close(search.best);
	*image = err ? NULL : search.best;
	kti_arena_free(&search.arena);
	return err;
}
