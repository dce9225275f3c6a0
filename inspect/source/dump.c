#include "inspect/source/dump.h"

#include <dirent.h>
#include <elf.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "inspect/source/armour.h"
#include "inspect/source/foreign.h"
#include "inspect/source/frames.h"
#include "inspect/source/kdump.h"
#include "inspect/source/stream.h"

#define SECTOR 512
#define MAX_NOISY_SIZE ((size_t)16 << 20) /* a binary this small is still searched for a log */

const char kti_unknown_format[] = "unknown format: this is neither a core nor a text";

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

static void open_stream(struct kti_pieces *stream, struct kti_arena *arena,
			const struct kti_file *file)
{
	if (kti_starts_with_frame(file->bytes))
		kti_frames_unpack(stream, arena, file->bytes);
	else
		kti_pieces_open(stream, arena, file);
}

/* Any partition table or file system has a zero in its first sector, and a text has none. */
static struct kti_error *search_disk(struct kti_cursor disk, struct kti_arena *arena,
				     const struct kti_core **core)
{
	size_t at = disk.left % SECTOR || !memchr(disk.at, 0, SECTOR)
			    ? disk.left
			    : kti_find_core_on_disk(disk, 0);
	struct kti_file part = { .path = "-", .bytes = kti_cursor_slice(disk, at, UINT64_MAX) };
	struct kti_pieces *stream = KTI_NEW(arena, struct kti_pieces);
	struct kti_core *found = KTI_NEW(arena, struct kti_core);

	if (at == disk.left)
		return NULL;
	open_stream(stream, arena, &part);
	KTI_TRY(kti_core_open(found, arena, stream));
	found->format = kti_arena_format(arena, "%s at byte %zu of a disk", found->format, at);
	*core = found;
	return NULL;
}

struct refusal {
	const char *packing;
	struct kti_error *err;
};

static bool look_at_head(struct kti_cursor head, void *arg)
{
	struct refusal *refusal = arg;

	refusal->err = kti_refuse_foreign(head, refusal->packing);
	return false;
}

static struct kti_error *refuse_foreign(struct kti_file file)
{
	struct refusal refusal = { .packing = kti_file_packing(&file) };

	/* Damage to the compression is for whoever reads on to report. */
	file.has_more = file.mapped = false;
	kti_error_free(kti_stream(&file, look_at_head, &refusal));
	return refusal.err;
}

/* What is left is a text, a disk that holds a core, or nothing that we read. */
static struct kti_error *open_other(const struct kti_file *file, struct kti_arena *arena,
				    const struct kti_core **core)
{
	KTI_TRY(refuse_foreign(*file));
	KTI_TRY(search_disk(file->bytes, arena, core));
	if (*core)
		return NULL;
	KTI_TRY(kti_refuse_foreign_disk(file->bytes));
	if (file->bytes.left > MAX_NOISY_SIZE && !kti_file_packing(file) &&
	    !kti_file_is_mostly_text(file))
		return kti_error(KTI_EFAILED, "%s", kti_unknown_format);
	return NULL;
}

struct kti_error *kti_dump_in_console(struct kti_cursor text, struct kti_arena *arena, uint32_t *id,
				      const struct kti_core **core)
{
	struct kti_cursor frames = kti_armour_extract_core(arena, text);
	struct kti_pieces *stream = KTI_NEW(arena, struct kti_pieces);
	struct kti_core *found = KTI_NEW(arena, struct kti_core);

	if (!frames.left)
		return NULL;
	*id = kti_frames_unpack_last(stream, arena, frames);
	KTI_TRY(kti_core_open(found, arena, stream));
	found->format = "console log with a core";
	*core = found;
	return NULL;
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
	open_stream(stream, arena, file);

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
	else if (stream->is_cut || stream->is_compressed)
		return kti_error(KTI_ETRUNCATED,
				 "truncated: the %s dump is cut short before its header",
				 stream->is_cut ? "flattened" : "compressed");
	else
		return open_other(file, arena, core);
	*core = found;
	return NULL;
}
