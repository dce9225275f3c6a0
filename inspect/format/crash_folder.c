#include "inspect/format/crash_folder.h"

#include <string.h>

#include "inspect/base/match.h"
#include "inspect/base/text.h"
#include "inspect/format/dump.h"
#include "inspect/io/folder.h"
#include "inspect/io/stream.h"

#define FOLDER_DEPTH 2 /* a dump that was sent over the network is in HOST/DATE/ */
#define ARCHIVE_DEPTH 32
#define MAX_LISTED 10

struct crash {
	const char *path;
	size_t rank; /* 0 for a dump; of logs, the lowest tells most */
	bool is_part;
};

struct finder {
	struct kti_arena *arena;
	KTI_VECTOR(struct crash) crashes;
	kti_paths archives, others;
};

bool kti_is_package(const char *name)
{
	return kti_name_in(name, (const char *[]){ "*.deb", "*.ddeb", "*.rpm", NULL });
}

/* 0 unless a dump tool gives that name to the dead kernel's log. */
static size_t rank_of_log(const char *name)
{
	static const char *const logs[] = {
		"vmcore-dmesg.txt%$",
		"vmcore-dmesg-incomplete.txt%$",
		"dmesg.txt%$",
		"dmesg.%d%$",
		"dmesg%$",
		"VmCoreDmesg%$",
		"VmCoreLog%$",
		"OopsText%$",
		"CurrentDmesg%$",
		"core.txt.%d%$",
		"textdump.tar.%d%$",
	};
	struct kti_match match;

	for (size_t i = 0; i < KTI_COUNT(logs); i++)
		if (kti_match(name, logs[i], &match))
			return i + 1;
	return 0;
}

static bool are_neighbours(const char *a, const char *b)
{
	return kti_base_name(a) - a == kti_base_name(b) - b &&
	       !strncmp(a, b, (size_t)(kti_base_name(a) - a));
}

static bool look_at(const char *found, void *arg)
{
	struct finder *finder = arg;
	const char *path = kti_arena_format(finder->arena, "%s", found),
		   *name = kti_base_name(path);
	size_t rank = rank_of_log(kti_without_packing(name, finder->arena));
	struct kti_file file;

	/* macOS adds a hidden twin of each file to an archive. */
	if (*name == '.' || kti_is_package(name))
		return true;

	struct kti_error *err = kti_file_open_stored(&file, path);

	/* Only root may read a dump, and its log must not then pass for all that there is. */
	if (err ? !kti_error_is(err, KTI_ENOTFOUND) && KTI_STARTS(name, "vmcore", "dump.") && !rank
		: kti_file_is_dump(&file))
		*KTI_PUSH(finder->arena, &finder->crashes) =
			(struct crash){ path, 0, kti_path_is_part(path) };
	else if (rank)
		*KTI_PUSH(finder->arena, &finder->crashes) = (struct crash){ path, rank, false };
	else if (!err)
		*KTI_PUSH(finder->arena,
			  kti_file_is_archive(&file) ? &finder->archives : &finder->others) = path;
	kti_error_free(err);
	kti_file_close(&file);
	return true;
}

/* Whether another file stands for the same crash: a dump for its log, or a split dump's first part
 * for the others. */
static bool is_covered(const struct finder *finder, const struct crash *crash)
{
	for (const struct crash *other = finder->crashes.items;
	     (crash->rank || crash->is_part) && other <= KTI_LAST(&finder->crashes); other++)
		if ((other->rank < crash->rank ||
		     (other < crash && other->is_part && crash->is_part)) &&
		    are_neighbours(other->path, crash->path))
			return true;
	return false;
}

static struct kti_error *list(enum kti_code code, const char *what, const kti_paths *paths,
			      struct kti_arena *arena)
{
	size_t shown = KTI_MIN(paths->count, MAX_LISTED);

	return kti_error(code, "it holds %s; name one, or use `triage`: %s%s", what,
			 kti_join(arena, paths->items + paths->count - shown, shown, ", "),
			 shown < paths->count ? ", and more" : "");
}

/* NOLINTNEXTLINE(misc-no-recursion): archives nest only so deep */
struct kti_error *kti_crash_folder_open(struct kti_file *file, const char *path,
					struct kti_arena *arena, const char **damage)
{
	bool is_folder = kti_path_is_folder(path);
	struct finder finder = { .arena = arena };
	kti_paths crashes = { 0 };
	struct kti_error *err =
		kti_folder_walk(path, is_folder ? FOLDER_DEPTH : ARCHIVE_DEPTH, look_at, &finder);

	KTI_EACH(crash, &finder.crashes)
		if (!is_covered(&finder, crash))
			*KTI_PUSH(arena, &crashes) = crash->path;
	if (!crashes.count)
		crashes = finder.archives.count || is_folder ? finder.archives : finder.others;
	if (err && (!crashes.count || (err->code != KTI_ETRUNCATED && err->code != KTI_ECORRUPT)))
		return err;
	if (err)
		*damage = kti_error_to_text(arena, err);
	if (!crashes.count)
		return kti_error(KTI_ENOTFOUND, "it holds no core and no log");
	if (crashes.count > 1)
		return list(finder.crashes.count ? KTI_EFAILED : KTI_ENOTFOUND,
			    finder.crashes.count
				    ? kti_arena_format(arena, "%zu crashes", crashes.count)
				    : "several files, of which none is a core or a dump tool's log",
			    &crashes, arena);
	path = *crashes.items;
	KTI_TRY(kti_error_wrap(kti_file_open(file, path), "%s", kti_base_name(path)));
	if (!kti_file_is_archive(file))
		return NULL;

	struct kti_file archive = *file;

	*file = (struct kti_file){ 0 };
	kti_archive_hold(&archive);
	err = kti_crash_folder_open(file, path, arena, damage);
	kti_file_close(&archive);
	return kti_error_wrap(err, "%s", kti_base_name(path));
}
