/* `files`: what each process has open, and who has a file open. */
#include <string.h>
#include <sys/stat.h>

#include "inspect/base/text.h"
#include "inspect/model/view.h"
#include "inspect/os/linux/fs/files.h"
#include "inspect/os/linux/fs/mounts.h"
#include "inspect/os/linux/fs/path.h"
#include "inspect/os/linux/lib/wiped.h"
#include "inspect/os/linux/mm/vma.h"
#include "inspect/os/linux/sched/rss.h"
#include "inspect/os/linux/sched/tasks.h"

#define FMODE_READ_WRITE 3

struct listing {
	struct kti_rows *out;
	struct kti_linux_viewer viewer;
	struct kti_map listed; /* the tables, fs_structs and mms, by the pid and their address */
	struct kti_map descriptions; /* by the address of the dentry */

	bool shows_all, has_own_roots, only_deleted;
	const char *prefix;  /* with no slash at its end; NULL for any path */
	uint64_t superblock; /* 0 for any */

	/* Whose files are being listed. */
	uint64_t pid, tid;
	const char *process;
};

/* One way in which a process holds a file. */
struct use {
	const char *kind;
	int64_t fd;             /* -1 if it is no descriptor */
	struct kti_object file; /* its address is 0 for a working or root directory */
	struct kti_object path;
};

/* The file types have had these numbers on every Unix. */
static const char *type_name(uint64_t mode, const char *path)
{
	if (kti_after(path, "anon_inode:"))
		return "anon";
	switch (mode & S_IFMT) {
	case S_IFREG:
		return "file";
	case S_IFDIR:
		return "directory";
	case S_IFCHR:
		return "char";
	case S_IFBLK:
		return "block";
	case S_IFIFO:
		return "pipe";
	case S_IFSOCK:
		return "socket";
	case S_IFLNK:
		return "link";
	default:
		return "anon";
	}
}

/* A memfd and shared memory never had a name to lose, but have no links either. */
static bool is_deleted(struct kti_query *q, struct kti_object dentry)
{
	return kti_linux_is_unlinked(q, dentry) ||
	       (S_ISREG(kti_read(q, dentry, "d_inode.i_mode")) &&
		!kti_read(q, dentry, "d_inode.i_nlink"));
}

static bool is_under(const char *path, const char *prefix)
{
	const char *rest = kti_after(path, prefix);

	return rest && (!*rest || *rest == '/' || strcmp(rest, " (deleted)") == 0);
}

static bool is_wanted(struct kti_query *q, struct listing *listing, struct kti_object path)
{
	if (listing->superblock && kti_read(q, path, "mnt.mnt_sb") != listing->superblock)
		return false;
	if (listing->only_deleted && !is_deleted(q, kti_follow(q, path, "dentry")))
		return false;
	if (!listing->prefix)
		return true;

	struct kti_arena scratch = { 0 };
	bool fits = is_under(kti_linux_path(q, &listing->viewer, &scratch, path), listing->prefix);

	kti_arena_free(&scratch);
	return fits;
}

/* What all uses of one dentry have in common. Thousands of processes can share a file. */
struct description {
	uint64_t vfsmount; /* by which it has that path */
	const char *path, *type, *device;
	uint64_t inode, mount;
	int64_t size; /* -1 if it is no regular file */
	bool is_deleted;
};

static const struct description *recall(struct kti_query *q, const struct listing *listing,
					struct kti_object path)
{
	const struct description *known =
		kti_map_get(&listing->descriptions, NULL, kti_read(q, path, "dentry"));

	return known && known->vfsmount == kti_read(q, path, "mnt") ? known : NULL;
}

/* `text` is "" if the path is not known. */
static const struct description *describe(struct kti_query *q, struct listing *listing,
					  struct kti_object path, const char *text)
{
	struct kti_object dentry = kti_follow(q, path, "dentry");
	struct kti_object inode = kti_follow(q, dentry, "d_inode");
	struct description *file = KTI_NEW(q->arena, struct description);
	uint64_t mode = kti_read(q, inode, "i_mode");

	file->vfsmount = kti_read(q, path, "mnt");
	file->path = text;
	file->type = type_name(mode, text);
	file->inode = kti_read(q, inode, "i_ino");
	file->size = S_ISREG(mode) && *text == '/' ? (int64_t)kti_read(q, inode, "i_size") : -1;
	file->device = kti_linux_device_of(q, q->arena, kti_follow(q, inode, "i_sb"));
	file->mount = kti_read(q, kti_linux_mount_of(q, path), "mnt_id");
	file->is_deleted = is_deleted(q, dentry);
	if (*text && !q->error && !listing->has_own_roots)
		kti_map_add(&listing->descriptions, NULL, dentry.address, file);
	return file;
}

static void put_use(struct kti_query *q, struct listing *listing, struct use use)
{
	static const char *const modes[] = { "none", "r", "w", "rw" };
	struct kti_rows *out = listing->out;
	const char *text = "";

	if (!is_wanted(q, listing, use.path) || q->error)
		return;
	KTI_CELL(out, "pid", listing->pid);
	KTI_CELL(out, "tid", listing->tid);
	KTI_CELL(out, "process", listing->process);
	KTI_CELL(out, "kind", use.kind);
	KTI_CELL(out, "fd", use.fd);
	if (use.file.address)
		KTI_CELL(out, "address", use.file.address);

	const struct description *file = recall(q, listing, use.path);

	KTI_CELL(out, "path",
		 text = file ? file->path
			     : kti_linux_path(q, &listing->viewer, q->arena, use.path));
	/* If this fails, the struct file is not to be trusted, and the other cells stay null. */
	file = file ? file : describe(q, listing, use.path, text);
	KTI_CELL(out, "type", file->type);
	KTI_CELL(out, "inode", file->inode);
	KTI_CELL(out, "size", file->size);
	KTI_CELL(out, "device", file->device);
	KTI_CELL(out, "mount", file->mount);
	KTI_CELL(out, "deleted", file->is_deleted);
	if (use.fd >= 0) {
		KTI_CELL(out, "mode", modes[kti_read(q, use.file, "f_mode") & FMODE_READ_WRITE]);
		KTI_CELL(out, "position", kti_read(q, use.file, "f_pos"));
		KTI_CELL(out, "flags", kti_read(q, use.file, "f_flags"));
	}
	kti_end_row(out);
}

static void put_file(struct kti_query *q, struct listing *listing, const char *kind, int64_t fd,
		     struct kti_object file)
{
	put_use(q, listing, (struct use){ kind, fd, file, kti_linux_user_path(q, file) });
}

/* A file that is mapped several times, or is also the executable, has one row. */
static void put_mapped(struct kti_query *q, struct listing *listing, struct kti_object task,
		       struct kti_object mm)
{
	struct kti_object executable =
		kti_struct_at(q, "file", kti_linux_read_intact(q, mm, "exe_file"));
	struct kti_map dentries = { 0 };

	if (executable.address) {
		kti_map_add(&dentries, NULL, kti_read(q, executable, "f_path.dentry"), listing);
		put_file(q, listing, "exe", -1, executable);
	}
	kti_survive(q, "the executable of process %" PRIu64, listing->pid);
	KTI_FOR(q, area, kti_linux_vmas(q, task)) {
		struct kti_object file = kti_follow(q, area, "vm_file");

		if (file.address &&
		    kti_map_add(&dentries, NULL, kti_read(q, file, "f_path.dentry"), listing))
			put_file(q, listing, "map", -1, file);
	}
	kti_map_free(&dentries);
}

static bool is_new(struct listing *listing, const char *pid, uint64_t address)
{
	return address && kti_map_add(&listing->listed, pid, address, listing);
}

static void put_task(struct kti_query *q, struct listing *listing, struct kti_object task)
{
	listing->pid = kti_read(q, task, "tgid");
	listing->tid = kti_read(q, task, "pid");
	listing->process = kti_linux_read_name(q, task, "group_leader.comm");
	if (listing->has_own_roots) {
		kti_linux_viewer_free(&listing->viewer);
		listing->viewer = kti_linux_viewer_of(q, task);
	}

	const char *pid = kti_arena_format(q->arena, "%" PRIu64, listing->pid);

	if (q->error)
		return;
	if (listing->shows_all && is_new(listing, pid, kti_read(q, task, "fs"))) {
		put_use(q, listing,
			(struct use){ "cwd", -1, .path = kti_member(q, task, "fs.pwd") });
		put_use(q, listing,
			(struct use){ "root", -1, .path = kti_member(q, task, "fs.root") });
		kti_survive(q, "the directories of process %s", pid);
	}
	if (listing->shows_all) {
		struct kti_object mm = kti_linux_process_mm(q, task);

		if (is_new(listing, pid, mm.address))
			put_mapped(q, listing, task, mm);
		kti_survive(q, "the mappings of process %s", pid);
	}
	if (is_new(listing, pid, kti_read(q, task, "files")))
		KTI_FOR(q, file, kti_linux_files(q, task))
			put_file(q, listing, "fd", (int64_t)KTI_KEY(file), file);
	kti_survive(q, "the files of process %s", pid);
}

static const char *without_last_slashes(struct kti_arena *arena, const char *path)
{
	size_t len = strlen(path);

	while (len && path[len - 1] == '/')
		len--;
	return kti_arena_text(arena, path, len);
}

/* Of several mounts on one point, the last hides the others. */
static uint64_t superblock_at(struct kti_query *q, struct kti_linux_viewer *viewer,
			      const char *point)
{
	struct kti_object namespace = kti_follow(q, kti_linux_init_process(q), "nsproxy.mnt_ns");
	const char *sought = without_last_slashes(q->arena, point);
	uint64_t superblock = 0;

	KTI_FOR(q, mount, kti_linux_namespace_mounts(q, namespace)) {
		bool is_visible;
		const char *path = kti_linux_mount_point(q, viewer, q->arena, mount, &is_visible);

		if (is_visible && strcmp(path, *sought ? sought : "/") == 0)
			superblock = kti_read(q, mount, "mnt.mnt_sb");
	}
	if (!superblock)
		kti_raise(q, KTI_ENOTFOUND, "nothing is mounted on %s; see `mounts`", point);
	return superblock;
}

static void list_files(struct kti_query *q, struct kti_rows *out)
{
	const char *path = kti_option_text(out->args, "path");
	const char *point = kti_option_text(out->args, "mount");
	struct listing listing = { .out = out,
				   .viewer = kti_linux_init_viewer(q),
				   .has_own_roots = kti_option_given(out->args, "own-root"),
				   .only_deleted = kti_option_given(out->args, "deleted"),
				   .prefix = path ? without_last_slashes(q->arena, path) : NULL };

	if (path && *path != '/' && !strchr(path, ':'))
		kti_raise(q, KTI_EUSAGE,
			  "--path takes an absolute path, or a name such as pipe:[81]");
	listing.superblock = point ? superblock_at(q, &listing.viewer, point) : 0;
	listing.shows_all =
		kti_option_given(out->args, "all") || path || point || listing.only_deleted;
	/* For a thread that has exited, the first holder is another of its process. */
	KTI_EACH(thread, &out->threads)
		KTI_FOR(q, task, kti_linux_file_holders(q, kti_linux_task_of(q, thread))) {
			put_task(q, &listing, task);
			break;
		}
	if (!out->argument)
		KTI_FOR(q, leader, kti_linux_processes(q))
			KTI_FOR(q, task, kti_linux_file_holders(q, leader))
				put_task(q, &listing, task);
	kti_map_free(&listing.listed);
	kti_map_free(&listing.descriptions);
	kti_linux_viewer_free(&listing.viewer);
}

static const struct kti_view files = {
	.name = "files",
	.group = KTI_GROUP_IO,
	.summary = "open files, and who has a file open",
	.details =
		"With no THREAD it lists every process. Paths are as process 1 sees them in /proc/PID/fd.\n"
		"--path, --mount and --deleted imply --all.\n",
	.options =
		KTI_OPTIONS({ "all", KTI_FLAG, .letter = 'a',
			      .help = "also cwd, root, the executable and mapped files" },
			    { "path", KTI_TAKES_TEXT("PATH"),
			      .help = "only that file, or those under that directory" },
			    { "mount", KTI_TAKES_TEXT("PATH"),
			      .help = "only files of the file system mounted there, by any path" },
			    { "deleted", KTI_FLAG, .help = "only files that have been deleted" },
			    { "own-root", KTI_FLAG,
			      .help = "give paths from each process's own root directory" }),
	.argument = KTI_THREAD_ARGUMENT,
	.columns = KTI_COLUMNS(
		{ "pid", KTI_AS_NUMBER, .width = 9 },
		{ "tid", KTI_AS_NUMBER, .help = "of a thread that has the table",
		  .json_only = true },
		{ "process", KTI_AS_TEXT, .width = 17 },
		{ "kind", KTI_AS_TEXT, .help = "fd, cwd, root, exe or map" },
		{ "fd", KTI_AS_NUMBER, .width = 6 },
		{ "mode", KTI_AS_TEXT, .help = "r, w, rw or none" },
		{ "type", KTI_AS_TEXT,
		  .help = "file, directory, char, block, pipe, socket, link or anon", .width = 11 },
		{ "size", KTI_AS_BYTES, .help = "of a regular file", .width = 11 },
		{ "position", KTI_AS_SIGNED }, { "inode", KTI_AS_NUMBER, .width = 12 },
		{ "device", KTI_AS_TEXT, .help = "of the file system, as MAJOR:MINOR",
		  .json_only = true },
		{ "mount", KTI_AS_NUMBER, .help = "its id in `mounts`", .json_only = true },
		{ "flags", KTI_AS_NUMBER, .help = "open's, without O_CLOEXEC", .json_only = true },
		{ "deleted", KTI_AS_BOOLEAN, .json_only = true },
		{ "address", KTI_AS_ADDRESS, .help = "of its struct file", .json_only = true },
		{ "path", KTI_AS_TEXT }),
	.if_empty = "no such file is open",
	.rows = list_files,
};

const struct kti_subject kti_linux_open_files_subject = { .views = KTI_VIEWS(&files) };
