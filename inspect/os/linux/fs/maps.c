/* `maps`: a process's mappings, as /proc/PID/maps prints them. */
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/model/view.h"
#include "inspect/os/linux/fs/mounts.h"
#include "inspect/os/linux/fs/path.h"
#include "inspect/os/linux/lib/wiped.h"
#include "inspect/os/linux/mm/vma.h"
#include "inspect/os/linux/sched/rss.h"
#include "inspect/os/linux/sched/tasks.h"

#define VM_READ 0x1
#define VM_WRITE 0x2
#define VM_EXEC 0x4
#define VM_MAYSHARE 0x80
#define MAX_ANON_NAME 80

/* The name that prctl gave the area, or NULL. At first it shared its place with a file's links. */
static const char *given_name(struct kti_query *q, struct kti_object area)
{
	if (!kti_has(area, "anon_name") || !kti_read(q, area, "anon_name") ||
	    (kti_read(q, area, "vm_file") &&
	     kti_member(q, area, "anon_name").address == kti_member(q, area, "shared").address))
		return NULL;
	return kti_read_string(q, kti_member(q, area, "anon_name.name").address, MAX_ANON_NAME);
}

/* What the area's `name` operation would return, as "[vdso]", or NULL. */
static const char *special_name(struct kti_query *q, struct kti_object area)
{
	uint64_t code = kti_read(q, area, "vm_ops") ? kti_read(q, area, "vm_ops.name") : 0;
	struct kti_place place = { 0 };

	if (!code || !kti_check(q, kti_program_place(q->program, code, &place)))
		return NULL;

	const char *function = place.symbol ? place.symbol->name : "an unknown function";

	if (!kti_after(function, "special_mapping_name"))
		kti_raise(q, KTI_ENOTFOUND, "the mapping's name is made by %s", function);

	struct kti_object special =
		kti_struct_at(q, "vm_special_mapping", kti_read(q, area, "vm_private_data"));

	return kti_read(q, special, "name") ? kti_linux_read_name(q, special, "name") : NULL;
}

/* Older kernels also call an area the heap if it only touches it. No type changed with that, but
 * struct ptdesc came in the same release. */
static bool is_heap(struct kti_query *q, struct kti_object mm, uint64_t start, uint64_t end)
{
	uint64_t first = kti_read(q, mm, "start_brk"), last = kti_read(q, mm, "brk");

	if (q->error || start > last || end < first)
		return false;
	if (start < last && end > first)
		return true;
	kti_struct_at(q, "ptdesc", 0);
	return !kti_worked(q);
}

static const char *anonymous_name(struct kti_query *q, struct kti_arena *arena,
				  struct kti_object area)
{
	struct kti_object mm = kti_follow(q, area, "vm_mm");
	uint64_t start = kti_read(q, area, "vm_start"), end = kti_read(q, area, "vm_end"),
		 stack = kti_read(q, mm, "start_stack");
	const char *name = special_name(q, area);

	if (name)
		return name;
	if (is_heap(q, mm, start, end))
		return "[heap]";
	if (start <= stack && stack <= end)
		return "[stack]";
	name = given_name(q, area);
	return name ? kti_arena_format(arena, "[anon:%s]", name) : "";
}

/* Of all characters, /proc/PID/maps escapes only the newline. */
static const char *file_name(struct kti_query *q, struct kti_linux_viewer *viewer,
			     struct kti_arena *arena, struct kti_object area)
{
	const char *given = given_name(q, area);

	if (given)
		return kti_arena_format(arena, "[anon_shmem:%s]", given);

	const char *path = kti_linux_path(q, viewer, arena, kti_follow(q, area, "vm_file"));
	char *text = kti_arena_alloc(arena, strlen(path) + 1, strlen("\\012")), *end = text;

	for (; *path; path++)
		if (*path == '\n')
			end = stpcpy(end, "\\012");
		else
			*end++ = *path;
	return text;
}

static void put_range(struct kti_query *q, struct kti_rows *out, struct kti_object area,
		      uint64_t pid)
{
	uint64_t start = kti_read(q, area, "vm_start"), end = kti_read(q, area, "vm_end"),
		 flags = kti_read(q, area, "vm_flags");

	KTI_CELL(out, "pid", pid);
	KTI_CELL(out, "address", area.address);
	KTI_CELL(out, "start", start);
	KTI_CELL(out, "end", end);
	KTI_CELL(out, "size", end - start);
	KTI_CELL(out, "permissions",
		 kti_arena_format(&out->arena, "%c%c%c%c", flags & VM_READ ? 'r' : '-',
				  flags & VM_WRITE ? 'w' : '-', flags & VM_EXEC ? 'x' : '-',
				  flags & VM_MAYSHARE ? 's' : 'p'));
}

static void put_no_file(struct kti_rows *out)
{
	KTI_CELL(out, "offset", 0);
	KTI_CELL(out, "device", "0:0");
	KTI_CELL(out, "inode", 0);
}

static struct kti_object inode_of(struct kti_query *q, struct kti_object file)
{
	return kti_follow(q, kti_linux_user_path(q, file), "dentry.d_inode");
}

static void put_area(struct kti_query *q, struct kti_rows *out, struct kti_linux_viewer *viewer,
		     struct kti_object area)
{
	struct kti_object file = kti_follow(q, area, "vm_file");

	if (!file.address) {
		put_no_file(out);
		KTI_CELL(out, "path", anonymous_name(q, &out->arena, area));
		return;
	}

	/* Without a backing_file, /proc gives the overlay's path but the inode of the layer. */
	bool is_backing =
		kti_linux_user_path(q, file).address != kti_member(q, file, "f_path").address;
	struct kti_object inode = is_backing ? inode_of(q, file) : kti_follow(q, file, "f_inode");

	KTI_CELL(out, "offset",
		 kti_read(q, area, "vm_pgoff") * kti_linux_of(q->program)->page_size);
	KTI_CELL(out, "device", kti_linux_device_of(q, &out->arena, kti_follow(q, inode, "i_sb")));
	KTI_CELL(out, "inode", kti_read(q, inode, "i_ino"));
	KTI_CELL(out, "path", file_name(q, viewer, &out->arena, area));
}

static void put_process(struct kti_query *q, struct kti_rows *out, struct kti_linux_viewer *viewer,
			struct kti_object task, struct kti_object mm)
{
	const struct kti_linux_arch *arch = kti_linux_of(q->program)->arch;
	uint64_t pid = kti_read(q, task, "tgid");

	KTI_FOR(q, area, kti_linux_vmas(q, task)) {
		if (kti_read(q, area, "vm_mm") != mm.address ||
		    kti_read(q, area, "vm_start") >= kti_read(q, area, "vm_end")) {
			kti_raise(q, KTI_ECORRUPT, "it is no mapping of process %" PRIu64, pid);
			continue;
		}
		put_range(q, out, area, pid);
		put_area(q, out, viewer, area);
		kti_end_row(out);
	}

	struct kti_object gate =
		arch->gate_area ? arch->gate_area(q, mm) : (struct kti_object){ 0 };

	if (gate.address) {
		put_range(q, out, gate, pid);
		put_no_file(out);
		KTI_CELL(out, "path", arch->gate_name);
		kti_end_row(out);
	}
}

static void list_maps(struct kti_query *q, struct kti_rows *out)
{
	struct kti_linux_viewer viewer = kti_linux_init_viewer(q);
	struct kti_map pids = { 0 };

	KTI_EACH(thread, &out->threads) {
		if (!kti_map_add(&pids, NULL, (uint64_t)thread->pid, out))
			continue;

		struct kti_object task = kti_linux_task_of(q, thread);
		struct kti_object mm = kti_linux_process_mm(q, task);

		if (kti_option_given(out->args, "own-root")) {
			kti_linux_viewer_free(&viewer);
			viewer = kti_linux_viewer_of(q, task);
		}
		if (mm.address)
			put_process(q, out, &viewer, task, mm);
		kti_survive(q, "the mappings of process %" PRId64, thread->pid);
	}
	kti_map_free(&pids);
	kti_linux_viewer_free(&viewer);
}

static const struct kti_view maps = {
	.name = "maps",
	.group = KTI_GROUP_MEMORY,
	.summary = "a process's mappings, as in /proc/PID/maps",
	.options = KTI_OPTIONS({ "own-root", KTI_FLAG,
				 .help = "give paths from the process's own root directory" }),
	.argument = KTI_THREAD_ARGUMENT,
	.needs_argument = true,
	.columns =
		KTI_COLUMNS({ "pid", KTI_AS_NUMBER }, { "start", KTI_AS_ADDRESS },
			    { "end", KTI_AS_ADDRESS }, { "size", KTI_AS_BYTES },
			    { "permissions", KTI_AS_TEXT, .title = "PERMS", .help = "as in r-xp" },
			    { "offset", KTI_AS_NUMBER, .help = "into the file, in bytes" },
			    { "device", KTI_AS_TEXT, .help = "of the file system, as MAJOR:MINOR",
			      .json_only = true },
			    { "inode", KTI_AS_NUMBER, .json_only = true },
			    { "address", KTI_AS_ADDRESS, .help = "of its struct vm_area_struct",
			      .json_only = true },
			    { "path", KTI_AS_TEXT, .help = "or a name such as [heap], or empty" }),
	.if_empty = "a kernel thread, or a process that has ended, has no mappings",
	.rows = list_maps,
};

const struct kti_subject kti_linux_maps_subject = { .views = KTI_VIEWS(&maps) };
