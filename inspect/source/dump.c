#include "inspect/source/dump.h"

#include <dirent.h>
#include <elf.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "inspect/source/kdump.h"

struct parts {
	const struct kti_pieces *first;
	struct kti_arena *arena;
	kti_files *files;
	KTI_VECTOR(struct kti_pieces) streams;
};

/* makedumpfile does not flatten what it splits. */
static bool open_kdump(const char *path, struct kti_arena *arena, struct kti_file *file,
		       struct kti_pieces *stream)
{
	struct stat status;

	if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size ||
	    !kti_succeeded(kti_file_open(file, path)))
		return false;
	if (!kti_file_starts_with(file, KTI_KDUMP_MAGIC, strlen(KTI_KDUMP_MAGIC))) {
		kti_file_close(file);
		return false;
	}
	kti_pieces_open(stream, arena, file);
	return true;
}

bool kti_path_is_part(const char *path)
{
	struct kti_arena arena = { 0 };
	struct kti_file file = { 0 };
	struct kti_pieces stream;
	bool is_part =
		open_kdump(path, &arena, &file, &stream) && kti_kdump_is_split(&stream, NULL);

	kti_file_close(&file);
	kti_arena_free(&arena);
	return is_part;
}

static bool add_part(struct parts *parts, const char *path)
{
	struct kti_file file = { 0 };
	struct kti_pieces stream;

	if (!open_kdump(path, parts->arena, &file, &stream) ||
	    !kti_kdump_is_split(parts->first, &stream)) {
		kti_file_close(&file);
		return false;
	}
	*KTI_PUSH(parts->arena, parts->files) = file;
	*KTI_PUSH(parts->arena, &parts->streams) = stream;
	return true;
}

static void add_neighbours(struct parts *parts, const char *path)
{
	const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
	const char *folder = dirname(kti_arena_format(parts->arena, "%s", path));
	DIR *listing = opendir(folder);

	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));)
		if (strcmp(entry->d_name, name) != 0)
			add_part(parts,
				 kti_arena_format(parts->arena, "%s/%s", folder, entry->d_name));
	closedir(listing);
}

struct kti_error *kti_dump_open(const struct kti_file *file, const char *const *paths,
				size_t path_count, struct kti_arena *arena, kti_files *opened,
				const struct kti_core **core)
{
	struct kti_pieces *stream = KTI_NEW(arena, struct kti_pieces);
	struct kti_core *found = KTI_NEW(arena, struct kti_core);
	struct parts parts = { .first = stream, .arena = arena, .files = opened };
	char magic[sizeof(KTI_KDUMP_MAGIC)] = "";

	*core = NULL;
	kti_pieces_open(stream, arena, file);

	size_t len = kti_pieces_copy(stream, 0, magic, sizeof(magic) - 1);

	for (size_t i = 0; i < path_count; i++)
		if (!add_part(&parts, paths[i]))
			return kti_error(KTI_EFAILED, "%s is not a part of the same split dump",
					 paths[i]);
	if (!path_count && strcmp(file->path, "-") != 0 && kti_kdump_is_split(stream, NULL))
		add_neighbours(&parts, file->path);
	if (!strcmp(magic, KTI_KDUMP_MAGIC))
		KTI_TRY(kti_kdump_open(found, arena, stream, parts.streams.items,
				       parts.streams.count));
	else if (len && !memcmp(magic, ELFMAG, KTI_MIN(SELFMAG, len)))
		KTI_TRY(kti_core_open(found, arena, stream));
	else if (stream->is_cut)
		return kti_error(KTI_ETRUNCATED,
				 "truncated: the flattened dump is cut short before its header");
	else
		return NULL;
	*core = found;
	return NULL;
}
