#include "inspect/format/dump.h"

#include <elf.h>
#include <libgen.h>
#include <string.h>

#include "inspect/format/elfcore/elfcore.h"
#include "inspect/format/kdump/kdump.h"
#include "inspect/format/kt/armour.h"
#include "inspect/format/kt/flash.h"
#include "inspect/format/kt/frames.h"
#include "inspect/io/folder.h"
#include "inspect/io/foreign.h"
#include "inspect/io/stream.h"

#define SECTOR 512
#define MAX_NOISY_SIZE ((size_t)16 << 20) /* a binary this small is still searched for a log */

const char kti_unknown_format[] = "unknown format: this is neither a core nor a text";

static const struct kti_container *const containers[] = { &kti_elfcore, &kti_kdump, NULL };

/* The files of one dump. */
struct parts {
	const char *first; /* its path */
	struct kti_arena *arena;
	kti_files *files; /* all but the first */
	KTI_VECTOR(struct kti_pieces) streams;
};

static const struct kti_container *container_of(const struct kti_pieces *stream)
{
	uint8_t bytes[KTI_CONTAINER_HEAD_SIZE];
	struct kti_cursor head = { .at = bytes,
				   .left = kti_pieces_copy(stream, 0, bytes, sizeof(bytes)) };

	for (size_t i = 0; containers[i]; i++)
		if (containers[i]->recognises(head))
			return containers[i];
	return NULL;
}

bool kti_file_is_dump(const struct kti_file *file)
{
	uint8_t buffer[KTI_HEAD_SIZE];
	const struct kti_file head = { .bytes = kti_stream_head(file, buffer) };

	if (kti_file_starts_with(&head, ELFMAG, SELFMAG) && head.bytes.left >= EI_NIDENT + 2)
		return kti_decode(buffer + EI_NIDENT, 2, buffer[EI_DATA] == ELFDATA2MSB) == ET_CORE;
	return kti_starts_with_frame(head.bytes) || kti_is_flash(head.bytes) ||
	       kti_is_flattened(&head) ||
	       (head.bytes.left >= KTI_CONTAINER_HEAD_SIZE &&
		kti_kdump.recognises(kti_cursor_slice(head.bytes, 0, KTI_CONTAINER_HEAD_SIZE)));
}

static bool are_parts(const struct kti_pieces *one, const struct kti_pieces *other)
{
	const struct kti_container *container = container_of(one);

	return container && container->are_parts && container->are_parts(one, other);
}

/* False, with the file closed, unless it could be a part of a split dump. Those are never
 * flattened. */
static bool open_part(const char *path, struct kti_arena *arena, struct kti_file *file,
		      struct kti_pieces *stream)
{
	if (!kti_succeeded(kti_file_open_stored(file, path)))
		return false;
	for (size_t i = 0; containers[i]; i++) {
		if (containers[i]->recognises(
			    kti_cursor_slice(file->bytes, 0, KTI_CONTAINER_HEAD_SIZE))) {
			kti_pieces_open(stream, arena, file);
			return true;
		}
	}
	kti_file_close(file);
	return false;
}

bool kti_path_is_part(const char *path)
{
	struct kti_arena arena = { 0 };
	struct kti_file file = { 0 };
	struct kti_pieces stream;
	bool is_part = open_part(path, &arena, &file, &stream) && are_parts(&stream, &stream);

	kti_file_close(&file);
	kti_arena_free(&arena);
	return is_part;
}

static bool add_part(struct parts *parts, const char *path)
{
	struct kti_file file = { 0 };
	struct kti_pieces stream;

	if (!open_part(path, parts->arena, &file, &stream) ||
	    !are_parts(parts->streams.items, &stream)) {
		kti_file_close(&file);
		return false;
	}
	*KTI_PUSH(parts->arena, parts->files) = file;
	*KTI_PUSH(parts->arena, &parts->streams) = stream;
	return true;
}

static bool add_neighbour(const char *path, void *arg)
{
	struct parts *parts = arg;

	if (strcmp(kti_base_name(path), kti_base_name(parts->first)) != 0)
		add_part(parts, kti_arena_format(parts->arena, "%s", path));
	return true;
}

static void open_stream(struct kti_pieces *stream, struct kti_arena *arena,
			const struct kti_file *file)
{
	if (kti_starts_with_frame(file->bytes))
		kti_frames_unpack(stream, arena, file->bytes);
	else if (kti_is_flash(file->bytes))
		kti_flash_unpack(stream, arena, file->bytes);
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
	KTI_TRY(kti_elfcore.open(found, arena, stream, 1));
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

/* A file in no container is a text, a disk that holds a core, or nothing that we read. */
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
	KTI_TRY(kti_elfcore.open(found, arena, stream, 1));
	found->format = "console log with a core";
	*core = found;
	return NULL;
}

struct kti_error *kti_dump_open(const struct kti_file *file, const char *const *paths,
				size_t path_count, struct kti_arena *arena, kti_files *opened,
				const struct kti_core **core)
{
	struct kti_core *found = KTI_NEW(arena, struct kti_core);
	struct parts parts = { .first = file->path, .arena = arena, .files = opened };
	struct kti_pieces first = { 0 };

	*core = NULL;
	open_stream(&first, arena, file);
	*KTI_PUSH(arena, &parts.streams) = first;
	for (size_t i = 0; i < path_count; i++)
		if (!add_part(&parts, paths[i]))
			return kti_error(KTI_EFAILED, "%s is not a part of the same split dump",
					 paths[i]);
	if (!path_count && strcmp(file->path, "-") != 0 && are_parts(&first, &first))
		kti_error_free(kti_folder_walk(dirname(kti_arena_format(arena, "%s", file->path)),
					       0, add_neighbour, &parts));

	const struct kti_container *container = container_of(&first);

	if (!container && kti_is_flash(file->bytes))
		return kti_error(KTI_ETRUNCATED,
				 "truncated: no part of a core in this flash is whole");
	if (!container && (first.is_cut || first.is_compressed))
		return kti_error(KTI_ETRUNCATED,
				 "truncated: the %s dump is cut short before its header",
				 first.is_cut ? "flattened" : "compressed");
	if (!container)
		return open_other(file, arena, core);
	KTI_TRY(container->open(found, arena, parts.streams.items, parts.streams.count));
	if (file->damage)
		found->truncation =
			found->truncation
				? kti_arena_format(arena, "%s; %s", found->truncation, file->damage)
				: file->damage;
	*core = found;
	return NULL;
}
