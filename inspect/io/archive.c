#include "inspect/io/archive.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "inspect/base/map.h"
#include "inspect/base/text.h"
#include "inspect/io/apport.h"
#include "inspect/io/magic.h"
#include "inspect/io/scratch.h"
#include "inspect/io/stream.h"

#define MAX_MEMBERS 200000
#define MAX_NESTING 4
#define MAX_TRAILING_CHUNKS 4096
#define TAR_MAGIC_AT 257

struct member {
	const char *path;
	struct kti_extent extent;
	const char *damage; /* NULL if it is whole */
};

/* A compressed file that is no archive has one member, under its own path. */
struct kti_archive {
	struct kti_file file;
	struct kti_arena arena;
	struct stat status; /* zeros unless it is a regular file of its own */
	const char *format; /* NULL if it is only compressed */
	struct kti_archive *outermost, *next;
	size_t users; /* of an outermost one, which is closed together with all in it */
	int nesting;

	struct kti_feed *feed; /* NULL before the first member and after the last */
	bool has_ended;
	struct kti_error *failure;
	struct kti_scratch scratch;
	KTI_VECTOR(struct member *) members;
	struct kti_map by_path;
};

static struct kti_archive *open_archives;
static int walks; /* under way; one display of progress lasts through them */

static const char apport[] = "apport";

static const char *format_of(const struct kti_file *file)
{
	/* FreeBSD's kernel writes a tar archive of a few texts, which reads as one text. */
	static const struct kti_magic textdumps[] = {
		{ "", 0, KTI_MAGIC("ddb.txt\0") },     { "", 0, KTI_MAGIC("config.txt\0") },
		{ "", 0, KTI_MAGIC("msgbuf.txt\0") },  { "", 0, KTI_MAGIC("panic.txt\0") },
		{ "", 0, KTI_MAGIC("version.txt\0") }, { 0 },
	};
	static const struct kti_magic formats[] = {
		{ "tar", TAR_MAGIC_AT, KTI_MAGIC("ustar\0") },
		{ "tar", TAR_MAGIC_AT, KTI_MAGIC("ustar  \0") },
		{ "zip", 0, KTI_MAGIC("PK\3\4") },
		{ "ar", 0, KTI_MAGIC("!<arch>\n") },
		{ "cpio", 0, KTI_MAGIC("0707010") },
		{ "cpio", 0, KTI_MAGIC("0707020") },
		{ "cpio", 0, KTI_MAGIC("0707070") },
		{ 0 },
	};
	uint8_t buffer[KTI_HEAD_SIZE];
	struct kti_cursor head = kti_stream_head(file, buffer);

	if (kti_file_is_apport(file))
		return apport;
	return kti_name_by_magic(head, textdumps) ? NULL : kti_name_by_magic(head, formats);
}

bool kti_file_is_archive(const struct kti_file *file)
{
	return format_of(file);
}

bool kti_path_is_archive(const char *path)
{
	struct kti_file file;

	if (!kti_succeeded(kti_file_open_stored(&file, path)))
		return false;

	bool is_archive = kti_file_is_archive(&file);

	kti_file_close(&file);
	return is_archive;
}

/* ---- Unpacking */

/* A name is only a label, so "." and ".." are dropped, and what a terminal would act on. */
static const char *path_of(struct kti_archive *archive, const char *name)
{
	char *rest = kti_format("%s", name ? name : ""), *copy = rest;
	char *path =
		kti_arena_alloc(&archive->arena, strlen(archive->file.path) + strlen(rest) + 2, 1);
	char *start = stpcpy(path, archive->file.path), *end = start;

	for (char *c = rest; *c; c++)
		if ((uint8_t)*c < ' ' || *c == 0x7f)
			*c = '?';
	for (const char *part; (part = strsep(&rest, "/"));)
		if (*part && strcmp(part, ".") != 0 && strcmp(part, "..") != 0)
			end = stpcpy(stpcpy(end, "/"), part);
	free(copy);
	if (end > start && !kti_map_get(&archive->by_path, path, 0))
		return path;
	/* A second member of one name must not hide behind the first. */
	return kti_arena_format(&archive->arena, "%s%s~%zu", path, end > start ? "" : "/",
				archive->members.count);
}

static struct kti_error *add_member(struct kti_archive *archive, const char *path, uint64_t size)
{
	struct member *member = KTI_NEW(&archive->arena, struct member);
	struct kti_feed *feed = archive->feed;

	if (archive->members.count == MAX_MEMBERS)
		return kti_error(KTI_EFAILED, "it has more than the limit of %d files",
				 MAX_MEMBERS);
	KTI_TRY(kti_scratch_add(&archive->scratch, feed, size, &archive->file, &member->extent));
	member->path = path;
	if (feed->failure)
		member->damage = kti_error_to_text(&archive->arena, kti_feed_failure(feed));
	*KTI_PUSH(&archive->arena, &archive->members) = member;
	kti_map_add(&archive->by_path, path, 0, member);
	return NULL;
}

static void unpack_member(struct kti_archive *archive)
{
	if (!archive->feed) {
		struct kti_feed *feed = kti_stream_open(&archive->file);

		archive->feed = !archive->format ? feed
				: archive->format == apport
					? &kti_apport_members(feed)->feed
					: &kti_libarchive_members(feed, archive->format)->feed;
	}

	struct kti_members *members = archive->format ? (struct kti_members *)archive->feed : NULL;

	if (!members) {
		archive->failure = add_member(archive, archive->file.path, 0);
	} else if (members->next(members)) {
		archive->failure =
			add_member(archive, path_of(archive, members->name), members->size);
		if (!archive->failure)
			return;
	} else if (!members->feed.failure) {
		/* The compression's checksum comes after the archive's own end. */
		for (int i = 0; i < MAX_TRAILING_CHUNKS && kti_feed_take(members->feed.source).left;
		     i++)
			continue;
	}
	kti_fail(&archive->failure, kti_feed_failure(archive->feed));
	kti_feed_close(archive->feed);
	archive->feed = NULL;
	archive->has_ended = true;
}

/* Returns whether there are that many members. Damage to gzip often shows only at its end, so all
 * of that is read before any is believed. */
static bool unpack_up_to(struct kti_archive *archive, size_t count)
{
	bool is_gzip = kti_file_starts_with(&archive->file, "\x1f\x8b", 2);

	/* An interrupted archive starts again at the next command. */
	if (kti_error_is(archive->failure, KTI_EINTERRUPTED) && !kti_interrupted) {
		kti_error_free(archive->failure);
		kti_scratch_close(&archive->scratch);
		kti_map_free(&archive->by_path);
		archive->by_path = (struct kti_map){ 0 };
		archive->failure = NULL;
		archive->members.count = 0;
		archive->has_ended = false;
	}
	while (!archive->has_ended && (archive->members.count < count || is_gzip))
		unpack_member(archive);
	return archive->members.count >= count;
}

static struct kti_error *open_member(struct kti_archive *archive, const struct member *member,
				     struct kti_file *file)
{
	const char *damage = member->damage ? member->damage
			     : kti_error_is(archive->failure, KTI_ECORRUPT)
				     ? archive->failure->message
			     : archive->format ? NULL
					       : archive->file.damage;

	*file = (struct kti_file){ .path = file->path };
	if (!member->extent.size)
		return kti_error(damage ? KTI_ETRUNCATED : KTI_ENOTFOUND, "%s",
				 damage ? damage : "the file is empty");
	KTI_TRY(kti_scratch_map(&archive->scratch, member->extent, file));
	file->damage = damage;
	file->archive = archive->outermost;
	file->archive->users++;
	return NULL;
}

/* ---- Those that are open */

static struct stat status_of(const char *path)
{
	struct stat status;

	return stat(path, &status) || !S_ISREG(status.st_mode) ? (struct stat){ 0 } : status;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* Take over the file. The result is held. */
static struct kti_archive *add_archive(struct kti_file *file, const char *format)
{
	struct kti_archive *archive = kti_alloc(1, sizeof(*archive));

	*archive = (struct kti_archive){ *file, .status = status_of(file->path), .format = format,
					 .outermost = file->archive ? file->archive : archive };
	archive->file.path = kti_arena_format(&archive->arena, "%s", file->path);
	archive->file.archive = NULL;
	archive->users = !file->archive;
	archive->next = open_archives;
	return open_archives = archive;
}

/* The result is held, unless it is NULL. `outermost` is NULL for a file of its own. */
static struct kti_archive *find_archive(const char *path, const struct kti_archive *outermost,
					bool has_format)
{
	struct stat status = status_of(path);

	for (struct kti_archive *archive = open_archives; archive; archive = archive->next) {
		if (archive->outermost == (outermost ? outermost : archive) &&
		    has_format == !!archive->format && !strcmp(archive->file.path, path) &&
		    is_same_file(&archive->status, &status)) {
			archive->outermost->users++;
			return archive;
		}
	}
	return NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): an archive's own file holds none */
void kti_archive_release(struct kti_archive *held)
{
	if (!held || --held->outermost->users)
		return;

	const struct kti_archive *outermost = held->outermost;

	/* The outermost is the oldest, and so the last in the list. */
	for (struct kti_archive **link = &open_archives, *archive; outermost;) {
		archive = *link;
		if (archive->outermost != outermost) {
			link = &archive->next;
			continue;
		}
		outermost = archive == outermost ? NULL : outermost;
		*link = archive->next;
		kti_feed_close(archive->feed);
		kti_scratch_close(&archive->scratch);
		kti_file_close(&archive->file);
		kti_map_free(&archive->by_path);
		kti_error_free(archive->failure);
		kti_arena_free(&archive->arena);
		free(archive);
	}
}

/* Take over the file. The result is held. */
static struct kti_archive *archive_of(struct kti_file *file, const char *format)
{
	bool can_repeat = file->archive || status_of(file->path).st_size;
	struct kti_archive *archive =
		can_repeat ? find_archive(file->path, file->archive, format) : NULL;

	if (!archive)
		return add_archive(file, format);
	kti_file_close(file);
	return archive;
}

void kti_archive_hold(struct kti_file *file)
{
	const char *path = file->path;
	struct kti_archive *archive = archive_of(file, format_of(file));

	*file = (struct kti_file){ .path = path, .archive = archive->outermost };
}

struct kti_error *kti_file_unpack(struct kti_file *file)
{
	const char *path = file->path;
	struct kti_archive *archive = archive_of(file, NULL);

	*file = (struct kti_file){ .path = path };

	struct kti_error *err = unpack_up_to(archive, 1)
					? open_member(archive, *archive->members.items, file)
					: kti_error_copy(archive->failure);

	kti_scratch_end_progress();
	kti_archive_release(archive);
	return err;
}

/* ---- Paths */

/* The archive that is a file of its own at the start of the path. It is held, unless it is NULL. */
static struct kti_archive *outermost_of(const char *path)
{
	char *start = kti_format("%s", path);
	struct kti_archive *archive;
	struct kti_file file;

	while (!(archive = find_archive(start, NULL, true)) && !status_of(start).st_size &&
	       strrchr(start, '/'))
		*strrchr(start, '/') = '\0';
	if (!archive && status_of(start).st_size && kti_succeeded(kti_file_open(&file, start))) {
		const char *format = format_of(&file);

		if (format)
			archive = add_archive(&file, format);
		else
			kti_file_close(&file);
	}
	free(start);
	return archive;
}

/* The member that is at the start of the path, as far as the archive has been unpacked. */
static const struct member *member_on(const struct kti_archive *archive, const char *path)
{
	char *start = kti_format("%s", path);
	const struct member *member;

	while (!(member = kti_map_get(&archive->by_path, start, 0)) && strrchr(start, '/'))
		*strrchr(start, '/') = '\0';
	free(start);
	return member;
}

/* Move *archive to the innermost one on the path. Returns the member that the path is, or NULL.
 * With `enters`, a member that is an archive is entered too. */
static const struct member *descend(struct kti_archive **archive, const char *path, bool enters)
{
	while (strcmp((*archive)->file.path, path) != 0) {
		struct kti_archive *outer = *archive;
		const struct member *member;

		while (!(member = member_on(outer, path)) &&
		       unpack_up_to(outer, outer->members.count + 1))
			continue;

		bool is_exact = member && !strcmp(member->path, path);
		struct kti_file file = { .path = member ? member->path : NULL };
		const char *format;

		if (!member || (is_exact && !enters) || outer->nesting == MAX_NESTING ||
		    !kti_succeeded(open_member(outer, member, &file)))
			return is_exact ? member : NULL;
		if (!(format = format_of(&file))) {
			kti_file_close(&file);
			return is_exact ? member : NULL;
		}
		*archive = archive_of(&file, format);
		(*archive)->nesting = outer->nesting + 1;
		outer->outermost->users--; /* one hold serves for both */
	}
	return NULL;
}

struct kti_error *kti_archive_open_member(struct kti_file *file, const char *path)
{
	struct kti_archive *archive = outermost_of(path);

	if (!archive)
		return kti_error(KTI_EFAILED, "%s", strerror(ENOTDIR));

	const struct member *member = descend(&archive, path, false);
	struct kti_error *err = member             ? open_member(archive, member, file)
				: archive->failure ? kti_error_copy(archive->failure)
						   : kti_error(KTI_EFAILED, "%s has no such file",
							       archive->file.path);

	if (!walks)
		kti_scratch_end_progress();
	kti_archive_release(archive);
	return err;
}

static bool is_under(const char *path, const char *folder, int depth)
{
	const char *rest = kti_after(path, folder);

	if (!rest || *rest != '/')
		return false;
	while ((rest = strchr(rest + 1, '/')))
		depth--;
	return depth >= 0;
}

struct kti_error *kti_archive_walk(const char *path, int depth, kti_path_fn *visit, void *arg)
{
	struct kti_archive *archive = outermost_of(path);
	bool goes_on = true;

	if (!archive || descend(&archive, path, true)) {
		struct kti_error *err =
			archive && archive->nesting == MAX_NESTING
				? kti_error(KTI_EFAILED, "archives nest more than %d deep",
					    MAX_NESTING + 1)
				: kti_error(KTI_ENOTFOUND,
					    "this is neither a folder nor an archive");

		kti_archive_release(archive);
		return err;
	}
	walks++;
	for (size_t i = 0; goes_on && unpack_up_to(archive, i + 1); i++) {
		const struct member *member = archive->members.items[i];

		if (member->extent.size && is_under(member->path, path, depth))
			goes_on = visit(member->path, arg);
	}

	struct kti_error *err =
		goes_on && archive->failure ? kti_error_copy(archive->failure) : NULL;

	if (!--walks)
		kti_scratch_end_progress();
	kti_archive_release(archive);
	return err;
}
