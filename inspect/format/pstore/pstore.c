#include "inspect/format/pstore/pstore.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "inspect/arch/words.h"
#include "inspect/base/match.h"
#include "inspect/io/lines.h"

#define MAX_FILES 4096
#define MAX_TEXT ((size_t)64 << 20)
#define OVERLAP 256 /* enough bytes to know a place in a log by */

/* Each dump of a boot has a count. Its part 1 has the newest lines. */
struct part {
	const char *path;
	uint64_t boot, count, number;
};

struct folder {
	struct kti_arena arena;
	KTI_VECTOR(struct part) parts;
	const char *console; /* ramoops also keeps the console whole */
	const char *unread;  /* the name of a compressed part that could not be unpacked */
	bool has_strangers;
};

struct text {
	char *bytes;
	size_t len, room;
	bool has_heading, is_cut;
};

static bool read_heading(char *line, size_t len, size_t number, void *arg)
{
	struct part *part = arg;
	struct kti_match match;

	(void)len, (void)number;
	if (kti_match(line, "%n#%d Part%d %$", &match))
		part->count = match.number[0], part->number = match.number[1];
	return kti_match(line, "====%d.%d", &match); /* ramoops's own comes first */
}

static struct kti_error *read_file(const char *path, kti_line_fn *visit, void *arg)
{
	struct kti_file file;

	KTI_TRY(kti_file_open(&file, path));

	struct kti_error *err = kti_read_lines(&file, visit, arg, &(struct kti_reading){ 0 });

	kti_file_close(&file);
	return err;
}

static void add_file(struct folder *folder, const char *path, const char *name)
{
	static const char *const own[] = {
		"dmesg*", "console-*", "pmsg-*", "ftrace-*", KTI_ARCH_PSTORE_RECORDS, NULL
	};
	struct part part = { .path = path };
	struct stat status;

	if (!stat(path, &status) && S_ISREG(status.st_mode))
		kti_error_free(read_file(path, read_heading, &part));
	if (!part.number) {
		folder->has_strangers |= !kti_name_in(name, own);
		if (kti_name_in(name, (const char *[]){ "*.enc.z", NULL }))
			folder->unread = strrchr(path, '/') + 1;
		if (kti_name_in(name,
				(const char *[]){ "console-ramoops*", "console-pstore*", NULL }))
			folder->console = path;
		return;
	}
	/* Counts start again at each boot, and names sort by time. */
	KTI_EACH(earlier, &folder->parts)
		if (earlier->count == part.count)
			part.boot = earlier->boot + (earlier->number == part.number);
	KTI_EACH(earlier, &folder->parts)
		if (earlier->count == part.count && earlier->boot == part.boot &&
		    earlier->number == part.number)
			part.boot++;
	*KTI_PUSH(&folder->arena, &folder->parts) = part;
}

static void list(struct folder *folder, const char *path, bool only_if_pure)
{
	struct dirent **entries = NULL;
	int count = scandir(path, &entries, NULL, versionsort);

	folder->has_strangers = count > MAX_FILES;
	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		if (*name != '.' && i < MAX_FILES && !(only_if_pure && folder->has_strangers))
			add_file(folder, kti_arena_format(&folder->arena, "%s/%s", path, name),
				 name);
		free(entries[i]);
	}
	free(entries);
}

bool kti_folder_is_pstore(const char *path)
{
	struct folder folder = { 0 };

	list(&folder, path, true);
	kti_arena_free(&folder.arena);
	return (folder.parts.count || folder.unread) && !folder.has_strangers;
}

static int oldest_first(const void *left, const void *right)
{
	const struct part *a = left, *b = right;

	return a->boot != b->boot     ? KTI_COMPARE(a->boot, b->boot)
	       : a->count != b->count ? KTI_COMPARE(a->count, b->count)
				      : KTI_COMPARE(b->number, a->number);
}

static bool append(char *line, size_t len, size_t number, void *arg)
{
	struct text *text = arg;
	struct part heading = { 0 };

	if (!text->has_heading) {
		text->has_heading = !read_heading(line, len, number, &heading);
		return true;
	}
	if ((text->is_cut = text->len + len >= MAX_TEXT))
		return false;
	if (text->len + len >= text->room)
		text->bytes = kti_realloc(text->bytes, text->room = 2 * (text->len + len + 1));
	memcpy(text->bytes + text->len, line, len);
	text->len += len;
	text->bytes[text->len++] = '\n';
	return true;
}

/* A panic's dump repeats that of the oops before it. */
static void drop_overlap(struct text *text, size_t start)
{
	if (start < OVERLAP)
		return;

	char *later = text->bytes + start,
	     *same = memmem(later, text->len - start, later - OVERLAP, OVERLAP);

	if (!same)
		return;
	text->len -= (size_t)(same + OVERLAP - later);
	memmove(later, same + OVERLAP, text->len - start);
}

static struct kti_error *join(const struct folder *folder, struct text *text,
			      struct kti_arena *arena, const char **damage)
{
	size_t start = 0;

	KTI_EACH(part, &folder->parts) {
		bool is_last = part == KTI_LAST(&folder->parts) || part[1].boot != part->boot ||
			       part[1].count != part->count;

		text->has_heading = false;

		struct kti_error *err =
			kti_error_wrap(read_file(part->path, append, text), "%s", part->path);

		if (err)
			*damage = kti_error_to_text(arena, err);
		if (text->is_cut)
			return kti_error(KTI_EFAILED, "its parts are larger than any pstore");
		if (part->number != (is_last ? 1 : part[1].number + 1))
			*damage = kti_arena_format(
				arena, "part %" PRIu64 " of pstore's dump #%" PRIu64 " is missing",
				part->number - 1, part->count);
		if (is_last) {
			drop_overlap(text, start);
			start = text->len;
		}
	}
	return text->len ? NULL : kti_error(KTI_EFAILED, "pstore's parts are empty");
}

struct kti_error *kti_pstore_open(struct kti_file *file, const char *path, struct kti_arena *arena,
				  kti_paths *members, const char **damage)
{
	struct folder folder = { 0 };
	struct text text = { 0 };
	struct kti_error *err;

	list(&folder, path, false);
	KTI_SORT(&folder.parts, oldest_first);
	KTI_EACH(part, &folder.parts)
		*KTI_PUSH(arena, members) = kti_arena_format(arena, "%s", part->path);
	if (folder.console)
		*KTI_PUSH(arena, members) = kti_arena_format(arena, "%s", folder.console);
	*file = (struct kti_file){ 0 };
	if (folder.unread)
		*damage = kti_arena_format(
			arena, "pstore's %s is damaged, or packed with neither deflate nor zstd",
			folder.unread);
	if (folder.parts.count) {
		err = join(&folder, &text, arena, damage);
		file->bytes = (struct kti_cursor){ .at = (uint8_t *)text.bytes, .left = text.len };
	} else if (folder.console) {
		err = kti_file_open(file, folder.console);
	} else if (folder.unread) {
		err = kti_error(KTI_ECORRUPT, "%s", *damage);
	} else {
		err = kti_error(KTI_EFAILED,
				"this is a folder with no dump, and not one of pstore's; "
				"name a core or a log in it, or use `triage`");
	}
	file->path = path;
	kti_arena_free(&folder.arena);
	return err;
}
