#include "inspect/debug/image/search.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/match.h"
#include "inspect/base/text.h"
#include "inspect/debug/image/debuginfod.h"
#include "inspect/format/crash_folder.h"
#include "inspect/io/folder.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define MAX_FOLDER_DEPTH 12
#define MAX_ORPHANS 16

static const char *const packings[] = { "", ".xz", ".zst", ".gz", ".lz4", ".bz2", NULL };

struct search {
	const struct kti_wanted_image *wanted;
	struct kti_report *report;
	struct kti_arena arena;
	struct kti_image *best;
	KTI_VECTOR(struct kti_image *) orphans;
	const char *near_miss; /* describes the first image that was the wrong one */
	const char *unread;    /* why the first archive could not be read whole */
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

static const char *loaded_id(const struct search *search, struct kti_image *image)
{
	const struct kti_wanted_image *wanted = search->wanted;

	return !wanted->build_id && wanted->loaded_id && image->build_id && !image->is_relocatable
		       ? wanted->loaded_id(wanted->arg, image)
		       : NULL;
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

	const char *id = loaded_id(search, image);

	return id ? same(id, image->build_id) : same(wanted->release, release_of(search, image));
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

	const char *id = wanted->build_id ? wanted->build_id : loaded_id(search, image);

	return kti_arena_format(
		&search->arena, "%s does not match: it has %s, and the kernel that crashed has %s",
		image->path, identity(search, image->build_id, release_of(search, image)),
		id && !*id ? kti_arena_format(&search->arena, "another (%s)", wanted->release)
			   : identity(search, id, wanted->release));
}

static bool lacks_dwarf(const struct search *search)
{
	return !search->best || !search->best->has_dwarf;
}

/* Either half of a split image will do, but the other may yet turn up. A module's code is always
 * read from the target. */
static bool is_done(const struct search *search)
{
	return !lacks_dwarf(search) && (search->wanted->module || kti_image_has_code(search->best));
}

static bool is_twin(const struct search *search, const struct kti_image *image)
{
	return search->best && same(search->best->build_id, image->build_id);
}

/* Keep what the image adds to the best so far. */
static void keep(struct search *search, struct kti_image *image)
{
	if (!search->best || (image->has_dwarf && lacks_dwarf(search))) {
		struct kti_image *worse = search->best;

		search->best = image;
		image = worse;
	}
	if (image && !kti_image_has_code(search->best) && kti_image_has_code(image) &&
	    (is_twin(search, image) || (!image->build_id && !search->best->build_id)))
		search->best->stripped = image;
	else
		kti_image_close(image);
}

/* A debug file has no banner, so without a build id it is known only by its stripped twin. */
static void adopt_orphans(struct search *search)
{
	KTI_EACH(orphan, &search->orphans) {
		if (*orphan && is_twin(search, *orphan)) {
			keep(search, *orphan);
			*orphan = NULL;
		}
	}
}

/* A program or a shared object, which Linux's own image is not mistaken for: that is linked high,
 * or has a table of parameters. */
static bool is_user_code(struct kti_image *image)
{
	return !(kti_image_start(image) >> (8 * image->word_size - 1)) &&
	       !kti_image_section_address(image, "__param") &&
	       (kti_image_section_address(image, ".dynamic") ||
		kti_image_section_address(image, ".note.ABI-tag"));
}

static void consider(struct search *search, struct kti_image *image, bool is_likely)
{
	bool is_module = image->is_relocatable && search->wanted->has_modules;

	if (!is_module && (is_twin(search, image) || matches(search, image))) {
		keep(search, image);
		adopt_orphans(search);
		return;
	}
	if (is_module || (search->wanted->has_user_code && is_user_code(image))) {
		search->saw_module = true;
	} else {
		if (is_likely && !search->near_miss)
			search->near_miss = mismatch(search, image);
		if (!search->wanted->build_id && !kti_image_has_code(image) &&
		    search->orphans.count < MAX_ORPHANS) {
			*KTI_PUSH(&search->arena, &search->orphans) = image;
			return;
		}
	}
	kti_image_close(image);
}

static void try_path(struct search *search, const char *path, bool is_likely)
{
	struct kti_image *image;

	if (!is_done(search) && !(search->best && same(path, search->best->path)) &&
	    kti_succeeded(kti_image_open(path, &image)))
		consider(search, image, is_likely);
}

/* Only its name says whether a compressed file is worth unpacking. */
static bool is_packed_kernel(const struct search *search, const char *name)
{
	const char *rest = kti_after(name, "vmlinux"), *release = search->wanted->release;

	if (rest && *rest == '-' && release)
		rest = kti_after(rest + 1, release);
	if (rest && kti_after(rest, ".debug"))
		rest = kti_after(rest, ".debug");
	return rest && *rest && kti_name_in(rest, packings);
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

/* Unpacking takes long, so a package that was only found must be of debug information, and must not
 * be named for another version. A release may end in a flavour that its package's name has
 * elsewhere, as SUSE's 6.4.0-150600.21-default does. */
static bool is_promising_package(const struct search *search, const char *name)
{
	const char *release = search->wanted->release;

	if (kti_after(name, "data.tar")) /* within a .deb */
		return true;
	if (!kti_is_package(name) || !release || (!strstr(name, "dbg") && !strstr(name, "debug")) ||
	    strstr(name, "-common") || strstr(name, "debugsource"))
		return false;

	const char *flavour = strrchr(release, '-');
	size_t len =
		flavour != strchr(release, '-') ? (size_t)(flavour - release) : strlen(release);

	return !strpbrk(name, "0123456789") || memmem(name, strlen(name), release, len);
}

static void try_folder(struct search *search, const char *folder, int depth);

/* NOLINTBEGIN(misc-no-recursion): archives nest only so deep */

static bool try_entry(const char *path, void *arg)
{
	static const char *const kernel_names[] = { "vmlinux", "kernel", NULL };
	struct search *search = arg;
	const char *module = search->wanted->module, *name = kti_base_name(path);

	if (is_promising_package(search, name)) {
		try_folder(search, path, MAX_FOLDER_DEPTH);
	} else if (is_file_of(module, name)) {
		search->saw_module = true;
		if (module)
			try_path(search, path, true);
	} else if (!module && (is_packed_kernel(search, name) || kti_path_is_image(path))) {
		try_path(search, path, kti_starts_with_any(name, kernel_names));
	}
	return !is_done(search);
}

/* The folder may be an archive. */
static void try_folder(struct search *search, const char *folder, int depth)
{
	struct kti_error *err =
		is_done(search) ? NULL : kti_folder_walk(folder, depth, try_entry, search);

	if (err && err->code != KTI_ENOTFOUND && err->code != KTI_EABSENT && !search->unread)
		search->unread = kti_arena_format(&search->arena, "%s: %s", folder, err->message);
	kti_error_free(err);
}

/* NOLINTEND(misc-no-recursion) */

static bool holds_files(const char *path)
{
	return kti_path_is_folder(path) || kti_path_is_archive(path);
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
		{ "/boot/vmlinux-", "" },
		{ "/usr/lib/modules/", "/vmlinux" },
	};

	for (size_t i = 0; i < KTI_COUNT(patterns); i++) {
		/* A stripped kernel is worth unpacking only for the sake of its debug file. */
		if (!kti_after(patterns[i][0], DEBUG_ROOT) && !search->best &&
		    !search->orphans.count)
			return;
		for (const char *const *packing = packings; *packing; packing++)
			try_path(search,
				 kti_arena_format(&search->arena, "%s%s%s%s", patterns[i][0],
						  release, patterns[i][1], *packing),
				 true);
	}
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

static void try_installed(struct search *search)
{
	const struct kti_wanted_image *wanted = search->wanted;
	const char *id = search->best ? search->best->build_id : wanted->build_id;

	if (kti_is_build_id(id))
		try_path(search,
			 kti_arena_format(&search->arena, DEBUG_ROOT "/.build-id/%.2s/%s.debug", id,
					  id + 2),
			 false);
	if (wanted->release && !strchr(wanted->release, '/'))
		(wanted->module ? try_module_places : try_kernel_places)(search, wanted->release);
}

static void try_around_target(struct search *search)
{
	const struct kti_wanted_image *wanted = search->wanted;

	if (wanted->target_path) {
		char *archive = kti_stored_path(wanted->target_path);

		try_folder(search, folder_of(search, wanted->target_path), 0);
		if (!same(archive, wanted->target_path) && !same(archive, "-"))
			try_folder(search, folder_of(search, archive), 0);
		free(archive);
	}
	if (wanted->recorded_path)
		try_entry(wanted->recorded_path, search);
}

/* A stripped file names its debug file, which is in one of the places where gdb looks. */
static void try_debug_link(struct search *search)
{
	static const char *const patterns[][2] = { { "", "" },
						   { "", "/.debug" },
						   { DEBUG_ROOT, "" } };
	struct kti_section link;

	if (!search->best || !lacks_dwarf(search) ||
	    !kti_succeeded(kti_image_section(search->best, ".gnu_debuglink", &link)))
		return;

	const char *name =
		kti_arena_format(&search->arena, "%s", kti_base_name(kti_take_string(&link.bytes)));
	char *path = realpath(search->best->path, NULL);
	const char *folder = folder_of(search, path ? path : search->best->path);

	free(path);
	for (size_t i = 0; i < KTI_COUNT(patterns); i++)
		try_path(search,
			 kti_arena_format(&search->arena, "%s%s%s/%s", patterns[i][0], folder,
					  patterns[i][1], name),
			 false);
}

/* Look for the other half of a split image. */
static void try_twin_places(struct search *search)
{
	struct kti_image *half = search->best            ? search->best
				 : search->orphans.count ? *search->orphans.items
							 : NULL;

	if (!half || is_done(search))
		return;
	if (!kti_image_has_code(half) && !search->wanted->module) {
		try_folder(search, folder_of(search, half->path), 0);
		try_around_target(search);
	}
	try_debug_link(search);
	try_installed(search);
}

static void try_usual_places(struct search *search)
{
	try_around_target(search);
	try_installed(search);
	try_twin_places(search);
	if (lacks_dwarf(search) && search->wanted->put_off)
		*search->wanted->put_off = search->wanted->build_id;
	else if (lacks_dwarf(search))
		kti_debuginfod_fetch(search->wanted->build_id, search->report, &search->best);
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
		if (holds_files(options->paths[i]))
			try_folder(search, options->paths[i], MAX_FOLDER_DEPTH);
		else
			KTI_TRY(try_named_file(search, options->paths[i], options->force, report));
	}

	bool was_named = options->path_count && (search->best || search->near_miss ||
						 !search->saw_module || !wanted->has_modules);

	(was_named ? try_twin_places : try_usual_places)(search);
	if (search->best) {
		if (!wanted->build_id && matches(search, search->best))
			kti_report_note(
				report,
				"the target has no build id, so %s was matched by its release %s",
				search->best->path,
				loaded_id(search, search->best)
					? "and by the id in the kernel's memory"
					: "alone");
		return NULL;
	}

	const char *who = identity(search, wanted->build_id, wanted->release);
	const char *install = wanted->package ? kti_arena_format(&search->arena, "install %s, or ",
								 wanted->package)
					      : "";

	if (search->unread)
		return kti_error(options->path_count ? KTI_EFAILED : KTI_ENOTFOUND, "%s",
				 search->unread);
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

static void finish(struct search *search)
{
	KTI_EACH(orphan, &search->orphans)
		kti_image_close(*orphan);
	kti_arena_free(&search->arena);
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
	finish(&search);
	return err;
}

static bool is_module_called(struct kti_image *image, const char *module)
{
	struct kti_section info = { 0 };

	kti_error_free(kti_image_section(image, ".modinfo", &info));
	while (info.bytes.left && !info.bytes.bad)
		if (same(kti_after(kti_take_string(&info.bytes), "name="), module))
			return true;
	return false;
}

/* Returns why the file does not fit, if it was meant to be this module's. */
static const char *try_named_module(struct search *search, const char *path)
{
	const char *module = search->wanted->module, *name = kti_base_name(path);
	bool is_meant = is_file_of(module, name);
	struct kti_image *image;

	/* The kernel and the other modules are not worth unpacking to find that out. */
	if ((!is_meant && (is_file_of(NULL, name) || kti_after(name, "vmlinux")) &&
	     !kti_path_is_image(path)) ||
	    !kti_succeeded(kti_image_open(path, &image)))
		return NULL;
	is_meant |= is_module_called(image, module);

	const char *why = is_meant && !matches(search, image) &&
					  (search->wanted->build_id || kti_image_has_code(image))
				  ? mismatch(search, image)
				  : NULL;

	consider(search, image, is_meant);
	return why;
}

struct kti_error *kti_search_module(const struct kti_search_options *options,
				    const struct kti_wanted_image *wanted,
				    struct kti_report *report, struct kti_image **image)
{
	struct search search = { .wanted = wanted, .report = report };
	KTI_VECTOR(const char *) refusals = { 0 };
	struct kti_error *err = NULL;

	*image = NULL;
	if (!wanted->build_id && !wanted->release_of)
		return kti_error(KTI_ENOTFOUND, "the dump has no build id to check its file by");
	for (size_t i = 0; i < options->path_count; i++) {
		const char *path = options->paths[i], *why;

		if (holds_files(path))
			try_folder(&search, path, MAX_FOLDER_DEPTH);
		else if ((why = try_named_module(&search, path)))
			*KTI_PUSH(&search.arena, &refusals) = why;
	}
	try_usual_places(&search);
	KTI_EACH(why, &refusals)
		if (search.best)
			kti_report_note(report, "%s; %s is used instead", *why, search.best->path);
	if (!search.best && search.near_miss)
		err = kti_error(KTI_EFAILED, "%s", search.near_miss);
	else if (!is_done(&search) && search.unread)
		err = kti_error(KTI_EFAILED, "%s", search.unread);
	else if (!is_done(&search))
		err = kti_error(KTI_ENOTFOUND,
				"no file of it with DWARF was found; give one with -k");
	*image = search.best;
	finish(&search);
	return err;
}
