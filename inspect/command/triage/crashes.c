/* What the tools that save crashes call their files, so that each crash counts once. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "inspect/base/map.h"
#include "inspect/base/match.h"
#include "inspect/base/text.h"
#include "inspect/command/triage/triage.h"
#include "inspect/format/crash_folder.h"
#include "inspect/io/folder.h"
#include "inspect/io/stream.h"

#define STAMP_DIGITS 12 /* kdump-tools names a crash YYYYMMDDhhmm */

/* The files of one crash, the most telling first. Those in one folder that have the same layout and
 * number belong together, unless what they hold says otherwise. */
static const struct member {
	const char *layout, *pattern;
	enum kti_triage_role role;
} members[] = {
	/* kdump on RHEL, SUSE and Debian, each of which gives a crash a folder */
	{ "kdump", "vmcore%$", KTI_ROLE_CORE },
	{ "kdump", "vmcore.flat%$", KTI_ROLE_CORE },
	{ "kdump", "vmcore-incomplete%$", KTI_ROLE_CORE },
	{ "kdump", "vmcore-dmesg.txt%$", KTI_ROLE_OTHER },
	{ "kdump", "vmcore-dmesg-incomplete.txt%$", KTI_ROLE_OTHER },
	{ "kdump", "dmesg.txt%$", KTI_ROLE_OTHER },
	{ "kdump", "dmesg%$", KTI_ROLE_OTHER },
	{ "kdump", "kexec-dmesg.log%$", KTI_ROLE_CAPTURE_LOG },
	/* Debian's kdump-tools and apport */
	{ "debian", "dump.%d%$", KTI_ROLE_CORE },
	{ "debian", "dump-incomplete%$", KTI_ROLE_CORE },
	{ "debian", "dmesg.%d%$", KTI_ROLE_OTHER },
	{ "debian", "linux-image-%s.crash%$", KTI_ROLE_OTHER },
	/* savecore on the BSDs and illumos, whose vmdump is its vmcore, packed */
	{ "savecore", "core.txt.%d%$", KTI_ROLE_OTHER },
	{ "savecore", "textdump.tar.%d%$", KTI_ROLE_OTHER },
	{ "savecore", "info.%d%$", KTI_ROLE_HEADER },
	{ "savecore", "vmcore.%d%$", KTI_ROLE_CORE },
	{ "savecore", "vmcore_encrypted.%d%$", KTI_ROLE_OTHER },
	{ "savecore", "vmdump.%d%$", KTI_ROLE_OTHER },
	/* A FreeBSD textdump that has been unpacked */
	{ "textdump", "msgbuf.txt%$", KTI_ROLE_OTHER },
	{ "textdump", "ddb.txt%$", KTI_ROLE_OTHER },
	{ "textdump", "panic.txt%$", KTI_ROLE_HEADER },
	{ "textdump", "version.txt%$", KTI_ROLE_OTHER },
	{ "textdump", "config.txt%$", KTI_ROLE_OTHER },
};

/* The stamp that ends the first `len` characters of a path, or NULL. */
static const char *stamp_before(const char *path, size_t len, struct kti_arena *arena)
{
	return len >= STAMP_DIGITS &&
			       strspn(path + len - STAMP_DIGITS, "0123456789") == STAMP_DIGITS
		       ? kti_arena_text(arena, path + len - STAMP_DIGITS, STAMP_DIGITS)
		       : NULL;
}

/* A key that all the files of one crash share. NULL if the name fits no known layout. */
static const char *crash_of(const char *path, size_t *rank, struct kti_arena *arena)
{
	const char *name = kti_without_packing(kti_base_name(path), arena), *stamp;
	int folder_len = (int)(kti_base_name(path) - path);
	struct kti_match match = { 0 };

	for (*rank = 0; !kti_match(name, members[*rank].pattern, &match);)
		if (++*rank == KTI_COUNT(members))
			return NULL;
	if (kti_after(name, "linux-image-")) { /* apport's copy is beside the crash's folder */
		stamp = stamp_before(name, strlen(name) - strlen(".crash"), arena);
		return stamp ? kti_arena_format(arena, "%.*s%s/debian %s", folder_len, path, stamp,
						stamp)
			     : NULL;
	}
	if (!strcmp(name, "dump-incomplete")) {
		stamp = folder_len ? stamp_before(path, (size_t)folder_len - 1, arena) : NULL;
		return stamp ? kti_arena_format(arena, "%.*sdebian %s", folder_len, path, stamp)
			     : NULL;
	}
	/* logrotate numbers the logs of unrelated boots in the same way. */
	if (kti_match(name, "dmesg.%d", &match) && !stamp_before(name, strlen(name), arena))
		return NULL;
	return kti_arena_format(arena, "%.*s%s %s", folder_len, path, members[*rank].layout,
				strstr(members[*rank].pattern, "%d") ? strrchr(name, '.') + 1 : "");
}

static void add_file(struct kti_triage_input *crash, struct kti_triage_file file,
		     struct kti_arena *arena)
{
	struct kti_triage_file *place = KTI_PUSH(arena, &crash->files);

	for (; place > crash->files.items && place[-1].rank > file.rank; place--)
		*place = place[-1];
	*place = file;
	crash->path = crash->files.items->path;
}

/* Whether a file is of a kind that dump tools, or people, keep beside crashes. */
static bool is_accessory(const char *path, struct kti_arena *arena)
{
	static const char *const names[] = {
		"*_lock",
		"*.lock",
		"kexec_cmd",
		"bounds",
		"minfree",
		"README*",
		"*.upload",
		"*.uploaded",
		"*.ko",
		"vmlinux",
		"vmlinux-*",
		"vmlinuz*",
		"vmlinux.debug",
		"System.map*",
		"config-*",
		"initrd*",
		"initramfs*",
		"symvers*",
		"makedumpfile-R.pl",
		"rearrange.*",
		NULL,
	};
	static const char *const numbered[] = { "key.%d%$", "kernel.%d%$", "unix.%d%$", NULL };
	const char *name = kti_without_packing(kti_base_name(path), arena);
	struct kti_match match;

	return (!access(path, F_OK) || errno == ENOTDIR) &&
	       (kti_is_package(name) || kti_name_in(name, names) ||
		kti_match_any(name, numbered, &match) || kti_path_is_image(path));
}

/* savecore links info.last and the like to its newest files, and a copy may have followed them. */
static bool repeats_a_crash(const char *path, const struct kti_map *numbered,
			    struct kti_arena *arena)
{
	const char *name = kti_without_packing(kti_base_name(path), arena);

	return kti_name_in(name, (const char *[]){ "info.last", "vmcore.last", "core.txt.last",
						   "textdump.tar.last", "key.last", "kernel.last",
						   "vmcore_encrypted.last", NULL }) &&
	       kti_map_get(numbered,
			   kti_arena_text(arena, path, (size_t)(kti_base_name(path) - path)), 0);
}

void kti_triage_gather(kti_triage_inputs *inputs, struct kti_arena *arena)
{
	struct kti_map crashes = { 0 }, numbered = { 0 };
	size_t count = 0, rank;

	KTI_EACH(input, inputs)
		if (crash_of(input->path, &rank, arena) &&
		    !strcmp(members[rank].layout, "savecore"))
			kti_map_add(
				&numbered,
				kti_arena_text(arena, input->path,
					       (size_t)(kti_base_name(input->path) - input->path)),
				0, input);
	KTI_EACH(input, inputs) {
		const char *path = input->path;
		const char *key = input->error ? NULL : crash_of(path, &rank, arena);
		struct kti_triage_input *crash = key ? kti_map_get(&crashes, key, 0) : NULL;

		if (repeats_a_crash(path, &numbered, arena))
			continue;
		if (!crash) {
			crash = &inputs->items[count++];
			*crash = *input;
			crash->is_accessory = !key && (input->was_found || inputs->count > 1) &&
					      is_accessory(path, arena);
		}
		if (key)
			kti_map_add(&crashes, key, 0, crash);
		add_file(crash,
			 key ? (struct kti_triage_file){ path, rank, members[rank].role }
			     : (struct kti_triage_file){ .path = path },
			 arena);
	}
	inputs->count = count;
	kti_map_free(&crashes);
	kti_map_free(&numbered);
}
