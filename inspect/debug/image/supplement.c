#include "inspect/debug/image/supplement.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/debug/image/debuginfod.h"
#include "inspect/io/folder.h"

#define DEBUG_ROOT "/usr/lib/debug/"

struct link {
	const char *path, *id;
};

static struct link link_of(struct kti_image *image, struct kti_arena *arena)
{
	struct kti_section section;
	struct link link = { 0 };

	if (kti_succeeded(kti_image_section(image, ".gnu_debugaltlink", &section))) {
		link.path = kti_take_string(&section.bytes);
		link.id = kti_arena_hex(arena, section.bytes.at, section.bytes.left);
	}
	return link;
}

static struct kti_image *try_path(const char *path, const char *id)
{
	struct kti_image *image;

	if (!kti_succeeded(kti_image_open(path, &image)))
		return NULL;
	if (image->build_id && !strcmp(image->build_id, id))
		return image;
	kti_image_close(image);
	return NULL;
}

/* An archive has no "..", so that is resolved here. */
static const char *join(const char *folder, const char *path, struct kti_arena *arena)
{
	for (; kti_after(path, "../") && strchr(folder, '/'); path = kti_after(path, "../"))
		folder = dirname(kti_arena_format(arena, "%s", folder));
	return *path == '/' ? path : kti_arena_format(arena, "%s/%s", folder, path);
}

static struct kti_image *search(const struct kti_image *image, struct link link,
				struct kti_arena *arena)
{
	char *real = realpath(image->path, NULL);
	const char *path = real ? real : image->path;
	const char *folder = dirname(kti_arena_format(arena, "%s", path));
	const char *tree = strstr(path, DEBUG_ROOT);
	/* A package may have been unpacked anywhere. */
	const char *root = kti_arena_text(arena, path, tree ? (size_t)(tree - path) : 0);
	const char *by_id =
		kti_arena_format(arena, DEBUG_ROOT ".build-id/%.2s/%s.debug", link.id, link.id + 2);
	const char *places[] = {
		*link.path == '/' ? kti_arena_format(arena, "%s%s", root, link.path)
				  : join(folder, link.path, arena),
		join(folder, kti_base_name(link.path), arena),
		kti_arena_format(arena, "%s%s", root, by_id),
		join(folder, link.path, arena),
		by_id,
	};
	struct kti_image *found = NULL;

	free(real);
	for (size_t i = 0; i < KTI_COUNT(places) && !found; i++)
		found = try_path(places[i], link.id);
	return found;
}

struct kti_error *kti_supplement_open(struct kti_image *image, struct kti_image **supplement)
{
	/* libdwarf 20210528 cannot follow a reference into such a file. */
	if (kti_succeeded(kti_image_section(image, ".debug_sup", &(struct kti_section){ 0 })))
		return kti_error(
			KTI_EFAILED,
			"the DWARF of %s is partly in a file of `dwz --dwarf-5`, which is not read",
			image->path);

	struct kti_arena arena = { 0 };
	struct kti_report report = { 0 };
	struct link link = link_of(image, &arena);
	struct kti_error *err = NULL;

	*supplement = link.path && kti_is_build_id(link.id) ? search(image, link, &arena) : NULL;
	if (link.path && !*supplement)
		kti_debuginfod_fetch(link.id, &report, supplement);
	if (link.path && !*supplement)
		err = kti_error(
			KTI_EFAILED,
			"the DWARF of %s is partly in dwz's file %s, with build id %s, which was not found; put that beside it%s%s",
			image->path, link.path, link.id, report.messages.count ? "; " : "",
			report.messages.count ? *report.messages.items : "");
	kti_report_clear(&report);
	kti_arena_free(&arena);
	return err;
}
