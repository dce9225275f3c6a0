#include "inspect/debug/search.h"

#include <dirent.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "inspect/base/text.h"
#include "inspect/debug/debuginfod.h"
#include "inspect/source/file.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define MAX_FOLDER_DEPTH 12

struct search {
	const struct kti_wanted_image *wanted;
	struct kti_report *report;
	struct kti_arena arena;
	struct kti_image *best;
	const char *near_miss; /* describes the first image that was the wrong one */
	bool saw_module;
};

static const char *release_of(const struct search *search, struct kti_image *image)
{
	return search->wanted->release_of ? search->wanted->release_of(image) : NULL;
}

static bool same(const char *a, const char *b)
{
	return a && b && !strcmp(a, b);
}

static bool is_of_machine(const struct kti_wanted_image *wanted, const struct kti_image *image)
{
	return !wanted->machine || image->machine == wanted->machine;
}

static bool matches(const struct search *search, struct kti_image *image)
{
	const struct kti_wanted_image *wanted = search->wanted;

	if (!is_of_machine(wanted, image) || image->is_relocatable != !!wanted->module)
		return false;
	if (wanted->is_id_padded && wanted->build_id && image->build_id)
		return !strncmp(wanted->build_id, image->build_id,
				KTI_MIN(strlen(wanted->build_id), strlen(image->build_id)));
	if (wanted->build_id || (wanted->module && !wanted->release_of))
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

	if (wanted->module)
		return kti_arena_format(&search->arena,
					"%s has %s, and the one that was loaded has %s",
					image->path, identity(search, image->build_id, NULL),
					identity(search, wanted->build_id, NULL));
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
	if (image->is_relocatable && search->wanted->has_modules) {
		search->saw_module = true;
	} else if (!matches(search, image)) {
		if (is_likely && !search->near_miss)
			search->near_miss = mismatch(search, image);
	} else if (!search->best || (image->has_dwarf && !is_done(search))) {
		struct kti_image *worse = search->best;

		search->best = image;
		image = worse;
	}
	kti_image_close(image);
}

static void try_path(struct search *search, const char *path, bool is_likely)
{
	struct kti_image *image;

	if (!is_done(search) && kti_succeeded(kti_image_open(path, &image)))
		consider(search, image, is_likely);
}

/* NAME.ko, perhaps with a further suffix. A file may have - where its module has _. */
static bool is_file_of(const char *module, const char *name)
{
	const char *suffix = strstr(name, ".ko");

	if (!suffix || (suffix[3] && suffix[3] != '.'))
		return false;
	for (; module && *module; module++, name++)
		if (*module != *name && (*module != '_' || *name != '-'))
			return false;
	return !module || name == suffix;
}

static void try_entry(struct search *search, const char *path, const char *name)
{
	static const char *const kernel_names[] = { "vmlinux", "kernel", NULL };
	const char *module = search->wanted->module;

	if (is_file_of(module, name)) {
		search->saw_module = true;
		if (module)
			try_path(search, path, true);
	} else if (!module && kti_path_is_image(path)) {
		try_path(search, path, kti_starts_with_any(name, kernel_names));
	}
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
			try_entry(search, path, name);
		else if (depth && *name != '.' && entries[i % count]->d_type != DT_REG &&
			 !lstat(path, &status) && S_ISDIR(status.st_mode))
			try_folder(search, path, depth - 1);
		free(path);
	}
	for (int i = 0; i < count; i++)
		free(entries[i]);
	free(entries);
}

static const char *folder_of(struct search *search, const char *path)
{
	return dirname(kti_arena_format(&search->arena, "%s", path));
}

static void try_kernel_places(struct search *search, const char *release)
{
	static const char *const patterns[][2] = {
		{ DEBUG_ROOT "/boot/vmlinux-", "" },
		{ DEBUG_ROOT "/lib/modules/", "/vmlinux" },
		{ DEBUG_ROOT "/boot/vmlinux-", ".debug" },
		{ DEBUG_ROOT "/usr/lib/modules/", "/vmlinux.debug" },
	};

	for (size_t i = 0; i < KTI_COUNT(patterns); i++)
		try_path(search,
			 kti_arena_format(&search->arena, "%s%s%s", patterns[i][0], release,
					  patterns[i][1]),
			 true);
}

/* A package of debug information may have been unpacked anywhere, with the kernel's image in it. */
static void try_module_places(struct search *search, const char *release)
{
	char *kernel =
		search->wanted->kernel_path ? realpath(search->wanted->kernel_path, NULL) : NULL;
	const char *home = kernel ? folder_of(search, kernel) : NULL;
	const char *roots[] = { home ? folder_of(search, home) : DEBUG_ROOT, DEBUG_ROOT,
				DEBUG_ROOT "/usr", "" };

	free(kernel);
	if (home)
		try_folder(search, home, strstr(home, "/lib/modules/") ? MAX_FOLDER_DEPTH : 0);
	for (size_t i = 0; i < KTI_COUNT(roots); i++)
		try_folder(search,
			   kti_arena_format(&search->arena, "%s/lib/modules/%s", roots[i], release),
			   MAX_FOLDER_DEPTH);
}

static void try_usual_places(struct search *search)
{
	const struct kti_wanted_image *wanted = search->wanted;
	const char *id = wanted->build_id, *release = wanted->release, *fetched = NULL;
	bool has_id = id && strlen(id) > 2 && !id[strspn(id, "0123456789abcdef")];
	struct kti_arena *arena = &search->arena;

	if (wanted->target_path)
		try_folder(search, folder_of(search, wanted->target_path), 0);
	if (wanted->recorded_path)
		try_entry(search, wanted->recorded_path,
			  strrchr(wanted->recorded_path, '/')
				  ? strrchr(wanted->recorded_path, '/') + 1
				  : wanted->recorded_path);
	if (has_id)
		try_path(search,
			 kti_arena_format(arena, DEBUG_ROOT "/.build-id/%.2s/%s.debug", id, id + 2),
			 false);
	if (release && !strchr(release, '/'))
		(wanted->module ? try_module_places : try_kernel_places)(search, release);

	struct kti_error *err =
		has_id && !is_done(search) ? kti_debuginfod_fetch(id, arena, &fetched) : NULL;

	if (err)
		kti_report_note(search->report, "%s", kti_error_to_text(arena, err));
	if (fetched)
		try_path(search, fetched, true);
}

static struct kti_error *try_named_file(struct search *search, const char *path, bool force,
					struct kti_report *report)
{
	const struct kti_wanted_image *wanted = search->wanted;
	struct kti_image *image;

	KTI_TRY(kti_error_wrap(kti_image_open(path, &image), "%s", path));

	bool cannot_tell = !wanted->build_id && !(wanted->release && wanted->release_of);

	if (!search->best && !matches(search, image) && !image->is_relocatable &&
	    is_of_machine(wanted, image) && (force || cannot_tell)) {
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
		if (kti_path_is_folder(options->paths[i]))
			try_folder(search, options->paths[i], MAX_FOLDER_DEPTH);
		else
			KTI_TRY(try_named_file(search, options->paths[i], options->force, report));
	}

	bool was_named = options->path_count && (search->best || search->near_miss ||
						 !search->saw_module || !wanted->has_modules);

	if (!was_named)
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
	const char *install = wanted->package ? kti_arena_format(&search->arena, "install %s, or ",
								 wanted->package)
					      : "";

	if (was_named && search->near_miss)
		return kti_error(KTI_EFAILED, "%s; use the right image, or insist with --force",
				 search->near_miss);
	if (was_named)
		return kti_error(KTI_EFAILED, "no kernel image given with -k matches %s", who);
	if (search->near_miss)
		return kti_error(KTI_ENOTFOUND, "%s; %sgive the right kernel image with -k",
				 search->near_miss, install);
	return kti_error(KTI_ENOTFOUND, "no kernel image with %s was found; %sgive it with -k", who,
			 install);
}

struct kti_error *kti_search_image(const struct kti_search_options *options,
				   const struct kti_wanted_image *wanted, struct kti_report *report,
				   struct kti_image **image)
{
	struct search search = { .wanted = wanted, .report = report };
	struct kti_error *err = run(&search, options, report);

	if (err)
		kti_image_close(search.best);
	*image = err ? NULL : search.best;
	kti_arena_free(&search.arena);
	return err;
}

struct kti_error *kti_search_module(const struct kti_search_options *options,
				    const struct kti_wanted_image *wanted,
				    struct kti_report *report, struct kti_image **image)
{
	struct search search = { .wanted = wanted, .report = report };
	struct kti_error *err = NULL;

	*image = NULL;
	if (!wanted->build_id && !wanted->release_of)
		return kti_error(KTI_ENOTFOUND, "the dump has no build id to check its file by");
	for (size_t i = 0; i < options->path_count; i++) {
		const char *path = options->paths[i], *slash = strrchr(path, '/');

		if (kti_path_is_folder(path))
			try_folder(&search, path, MAX_FOLDER_DEPTH);
		else
			try_path(&search, path,
				 is_file_of(wanted->module, slash ? slash + 1 : path));
	}
	try_usual_places(&search);
	if (!search.best && search.near_miss)
		err = kti_error(KTI_EFAILED, "%s", search.near_miss);
	else if (!is_done(&search))
		err = kti_error(KTI_ENOTFOUND,
				"no file of it with DWARF was found; give one with -k");
	*image = search.best;
	kti_arena_free(&search.arena);
	return err;
}
