#include "inspect/os/linux/fs/path.h"

#include <string.h>

#include "inspect/base/text.h"
#include "inspect/os/linux/fs/mounts.h"
#include "inspect/os/linux/lib/wiped.h"

#define MAX_NAME 4096
/* The kernel prints no path over a page, but directories can be nested deeper than that. */
#define MAX_PATH (1 << 16)
#define DELETED " (deleted)"

#define FMODE_BACKING_BITS (1 << 24 | 1 << 25)
#define FMODE_NOACCOUNT (1 << 29)
#define MNT_INTERNAL 0x4000

/* ---- Climbing to the root */

/* Where a climb through the directories of one mount ended. */
enum top {
	MOUNT_ROOT,
	VIEWER_ROOT,
	FILE_SYSTEM_ROOT
};

/* Where a mount is attached, or a dentry lies. The text of a root is "". */
struct place {
	const char *text;
	bool is_visible;
	bool has_escaped; /* its directory was moved out of the bind mount, so it has no path */
};

static const char *name_of(struct kti_query *q, struct kti_object dentry)
{
	uint64_t len = kti_read(q, dentry, "d_name.len");
	const char *name =
		kti_read_string(q, kti_read(q, dentry, "d_name.name"), KTI_MIN(len, MAX_NAME));

	if (strlen(name) != len)
		kti_raise(q, KTI_ECORRUPT, "the name of the dentry at 0x%" PRIx64 " is corrupt",
			  dentry.address);
	return name;
}

/* The names from one of two directories down to the dentry, each after a slash. */
static const char *climb(struct kti_query *q, struct kti_object dentry, uint64_t mount_root,
			 uint64_t viewer_root, enum top *top)
{
	KTI_VECTOR(const char *) names = { 0 };
	uint64_t landmark = 0;
	size_t len = 0;

	while (!q->error && dentry.address != mount_root && dentry.address != viewer_root) {
		struct kti_object parent = kti_follow(q, dentry, "d_parent");

		if (parent.address == dentry.address)
			break;

		const char *name = name_of(q, dentry);

		*KTI_PUSH(q->arena, &names) = name;
		len += 1 + strlen(name);
		if (!parent.address || parent.address == landmark || len > MAX_PATH)
			kti_raise(q, KTI_ECORRUPT,
				  "the dentry at 0x%" PRIx64 " does not lead to a root",
				  dentry.address);
		/* Brent's way to find a cycle: move the landmark at each power of two. */
		if (!(names.count & (names.count - 1)))
			landmark = dentry.address;
		dentry = parent;
	}
	if (!dentry.address)
		kti_raise(q, KTI_ECORRUPT, "the path has no dentry");
	*top = dentry.address == viewer_root  ? VIEWER_ROOT
	       : dentry.address == mount_root ? MOUNT_ROOT
					      : FILE_SYSTEM_ROOT;

	char *text = kti_arena_alloc(q->arena, len + 1, 1), *end = text;

	while (names.count)
		end = stpcpy(stpcpy(end, "/"), names.items[--names.count]);
	return text;
}

/* The place of a dentry in a mount whose own place is `base`. */
static struct place place_in(struct kti_query *q, const struct kti_linux_viewer *viewer,
			     struct kti_object mount, struct place base, struct kti_object dentry)
{
	enum top top;
	const char *text =
		climb(q, dentry, kti_read(q, mount, "mnt.mnt_root"),
		      mount.address == viewer->root_mount ? viewer->root_dentry : 0, &top);

	if (top == VIEWER_ROOT)
		return (struct place){ .text = text, .is_visible = true };
	if (top == FILE_SYSTEM_ROOT || base.has_escaped)
		return (struct place){ .text = "", .has_escaped = true };
	if (strlen(base.text) > MAX_PATH)
		kti_raise(q, KTI_ECORRUPT, "the path of the mount at 0x%" PRIx64 " is too long",
			  mount.address);
	base.text = kti_arena_format(q->arena, "%s%s", base.text, text);
	return base;
}

/* Mounts can be stacked by the ten thousand, so each is placed once, and without recursion. A mount
 * in the viewer's map that has no text is being placed, or could not be. */
static struct place place_of_mount(struct kti_query *q, struct kti_linux_viewer *viewer,
				   struct kti_object mount)
{
	struct place place = { .text = "" }, *known = NULL;
	kti_objects unplaced = { 0 };

	while (!q->error && !(known = kti_map_get(&viewer->mounts, NULL, mount.address))) {
		struct kti_object parent = kti_follow(q, mount, "mnt_parent");

		if (parent.address == mount.address)
			break;
		kti_map_add(&viewer->mounts, NULL, mount.address,
			    KTI_NEW(&viewer->arena, struct place));
		*KTI_PUSH(q->arena, &unplaced) = mount;
		mount = parent;
	}
	if (!mount.address || (known && !known->text))
		kti_raise(q, KTI_ECORRUPT, "the mount at 0x%" PRIx64 " does not lead to a root",
			  unplaced.count ? unplaced.items->address : mount.address);
	else if (known)
		place = *known;
	while (unplaced.count && !q->error) {
		struct kti_object child = unplaced.items[--unplaced.count];

		place = place_in(q, viewer, mount, place, kti_follow(q, child, "mnt_mountpoint"));
		place.text = kti_arena_text(&viewer->arena, place.text, strlen(place.text));
		if (!q->error)
			*(struct place *)kti_map_get(&viewer->mounts, NULL, child.address) = place;
		mount = child;
	}
	return place;
}

static struct place place_of(struct kti_query *q, struct kti_linux_viewer *viewer,
			     struct kti_object mount, struct kti_object dentry)
{
	return place_in(q, viewer, mount, place_of_mount(q, viewer, mount), dentry);
}

/* ---- Files that are in no directory */

/* The name that the dentry's d_dname function would make, or NULL if it has none. Names of
 * functions are matched by prefix, since CFI and LTO add suffixes. */
static const char *pseudo_name(struct kti_query *q, struct kti_object dentry)
{
	uint64_t code = kti_read(q, dentry, "d_op") ? kti_read(q, dentry, "d_op.d_dname") : 0;
	struct kti_place place = { 0 };

	if (!code || !kti_check(q, kti_program_place(q->program, code, &place)))
		return NULL;

	const char *function = place.symbol ? place.symbol->name : "an unknown function", *kind;

	if (kti_after(function, "simple_dname"))
		return kti_arena_format(q->arena, "/%s" DELETED, name_of(q, dentry));
	if (kti_after(function, "anon_inodefs_dname"))
		return kti_arena_format(q->arena, "anon_inode:%s", name_of(q, dentry));
	if (kti_after(function, "pidfs_dname"))
		return "anon_inode:[pidfd]";
	if (kti_after(function, "failfs_dname"))
		return "failfs:/";
	if (kti_after(function, "dmabuffs_dname")) {
		struct kti_object buffer =
			kti_struct_at(q, "dma_buf", kti_read(q, dentry, "d_fsdata"));

		return kti_arena_format(
			q->arena, "/%s:%s", name_of(q, dentry),
			kti_read(q, buffer, "name") ? kti_linux_read_name(q, buffer, "name") : "");
	}
	if (kti_after(function, "pipefs_dname")) {
		kind = "pipe";
	} else if (kti_after(function, "sockfs_dname")) {
		kind = "socket";
	} else if (kti_after(function, "ns_dname")) {
		kind = kti_linux_read_name(
			q, kti_struct_at(q, "ns_common", kti_read(q, dentry, "d_inode.i_private")),
			"ops.name");
	} else {
		kti_raise(q, KTI_ENOTFOUND, "the file's name is made by %s", function);
		return NULL;
	}
	return kti_arena_format(q->arena, "%s:[%" PRIu64 "]", kind,
				kti_read(q, dentry, "d_inode.i_ino"));
}

/* ---- The path of each kind of object */

bool kti_linux_is_unlinked(struct kti_query *q, struct kti_object dentry)
{
	return !kti_read(q, dentry, "d_hash.pprev") &&
	       kti_read(q, dentry, "d_parent") != dentry.address;
}

static const char *finish(struct kti_query *q, const char *text, struct kti_object dentry)
{
	text = *text ? text : "/";
	return kti_linux_is_unlinked(q, dentry) ? kti_arena_format(q->arena, "%s" DELETED, text)
						: text;
}

static struct kti_object mount_around(struct kti_query *q, uint64_t vfsmount)
{
	struct kti_object mount = kti_struct_at(q, "mount", 0);

	if (!vfsmount)
		kti_raise(q, KTI_ECORRUPT, "the path has no mount");
	mount.address = vfsmount - kti_member(q, mount, "mnt").address;
	return mount;
}

struct kti_object kti_linux_mount_of(struct kti_query *q, struct kti_object path)
{
	return mount_around(q, kti_read(q, path, "mnt"));
}

/* A namespace's file can be bound to a path, and is then known by that. */
static const char *path_in_mount(struct kti_query *q, struct kti_linux_viewer *viewer,
				 struct kti_object mount, struct kti_object dentry)
{
	bool is_bound = dentry.address == kti_read(q, mount, "mnt.mnt_root") &&
			dentry.address == kti_read(q, dentry, "d_parent");
	const char *pseudo = pseudo_name(q, dentry);

	if (pseudo && (!is_bound || strcmp(pseudo, "failfs:/") == 0))
		return pseudo;
	return finish(q, place_of(q, viewer, mount, dentry).text, dentry);
}

/* Of the mounts that show the dentry, take one that the viewer can see, and the oldest. */
static const char *path_of_dentry(struct kti_query *q, struct kti_linux_viewer *viewer,
				  struct kti_object dentry)
{
	const char *pseudo = pseudo_name(q, dentry);
	struct place best = { 0 };
	uint64_t best_id = 0;
	enum top top;

	if (pseudo)
		return pseudo;

	const char *own = climb(q, dentry, 0, 0, &top);

	KTI_FOR(q, mount, kti_linux_mounts_of(q, kti_follow(q, dentry, "d_sb"))) {
		struct place place = place_of(q, viewer, mount, dentry);
		uint64_t id = kti_read(q, mount, "mnt_id_unique|mnt_id");

		if (!q->error && !place.has_escaped &&
		    (!best.text || place.is_visible > best.is_visible ||
		     (place.is_visible == best.is_visible && id < best_id))) {
			best = place;
			best_id = id;
		}
	}
	return finish(q, best.text ? best.text : own, dentry);
}

/* Of an inode's hard links, take one that is still there. */
static const char *path_of_inode(struct kti_query *q, struct kti_linux_viewer *viewer,
				 struct kti_object inode)
{
	const char *link =
		kti_has(kti_struct_at(q, "dentry", 0), "d_alias") ? "d_alias" : "d_u.d_alias";
	struct kti_object chosen = { 0 };

	KTI_FOR(q, alias, kti_hlist(q, kti_member(q, inode, "i_dentry"), "dentry", link)) {
		chosen = alias;
		if (!kti_linux_is_unlinked(q, alias))
			break;
	}
	if (chosen.address)
		return path_of_dentry(q, viewer, chosen);
	return kti_arena_format(q->arena, "(inode %" PRIu64 " of %s)", kti_read(q, inode, "i_ino"),
				kti_linux_read_name(q, inode, "i_sb.s_id"));
}

/* Of the two bits that FMODE_BACKING has had, the other means something else. But a backing file is
 * never accounted, and the other such files that set that bit are on the kernel's own mounts. */
struct kti_object kti_linux_user_path(struct kti_query *q, struct kti_object file)
{
	uint64_t mode = kti_read(q, file, "f_mode");

	if (mode & FMODE_NOACCOUNT && mode & FMODE_BACKING_BITS &&
	    !(kti_read(q, file, "f_path.mnt.mnt_flags") & MNT_INTERNAL) && !q->error) {
		struct kti_object backing = kti_struct_at(q, "backing_file", file.address);

		if (kti_worked(q) && kti_has(backing, "user_path"))
			return kti_member(q, backing, "user_path");
	}
	return kti_member(q, file, "f_path");
}

static const char *path_of(struct kti_query *q, struct kti_linux_viewer *viewer,
			   struct kti_object object)
{
	if (kti_has(object, "f_path"))
		object = kti_linux_user_path(q, object);
	if (kti_has(object, "mnt_root"))
		object = mount_around(q, object.address);
	if (kti_has(object, "mnt_mountpoint"))
		return path_in_mount(q, viewer, object, kti_follow(q, object, "mnt.mnt_root"));
	if (kti_has(object, "dentry") && kti_has(object, "mnt"))
		return path_in_mount(q, viewer, kti_linux_mount_of(q, object),
				     kti_follow(q, object, "dentry"));
	if (kti_has(object, "d_parent"))
		return path_of_dentry(q, viewer, object);
	if (kti_has(object, "i_dentry"))
		return path_of_inode(q, viewer, object);
	kti_raise(q, KTI_EUSAGE, "only a struct file, path, mount, dentry or inode has a path");
	return "";
}

/* ---- Viewers */

/* The parts of a path are made in a scratch arena, so that only the whole takes up the caller's. */
struct scratch {
	struct kti_arena arena, *outer;
};

static void begin_scratch(struct kti_query *q, struct scratch *scratch)
{
	*scratch = (struct scratch){ .outer = q->arena };
	q->arena = &scratch->arena;
}

static const char *end_scratch(struct kti_query *q, struct scratch *scratch,
			       struct kti_arena *arena, const char *text)
{
	text = q->error ? "" : kti_arena_text(arena, text, strlen(text));
	q->arena = scratch->outer;
	kti_arena_free(&scratch->arena);
	return text;
}

const char *kti_linux_path(struct kti_query *q, struct kti_linux_viewer *viewer,
			   struct kti_arena *arena, struct kti_object object)
{
	struct scratch scratch;

	begin_scratch(q, &scratch);
	return end_scratch(q, &scratch, arena, path_of(q, viewer, object));
}

const char *kti_linux_mount_point(struct kti_query *q, struct kti_linux_viewer *viewer,
				  struct kti_arena *arena, struct kti_object mount,
				  bool *is_visible)
{
	struct scratch scratch;

	begin_scratch(q, &scratch);

	struct place place = place_of(q, viewer, mount, kti_follow(q, mount, "mnt.mnt_root"));

	*is_visible = place.is_visible;
	return end_scratch(q, &scratch, arena, *place.text ? place.text : "/");
}

const char *kti_linux_dentry_path(struct kti_query *q, struct kti_arena *arena,
				  struct kti_object dentry)
{
	struct scratch scratch;
	enum top top;

	begin_scratch(q, &scratch);

	const char *text = pseudo_name(q, dentry);

	text = text ? text : climb(q, dentry, 0, 0, &top);
	return end_scratch(q, &scratch, arena, *text ? text : "/");
}

struct kti_linux_viewer kti_linux_viewer_of(struct kti_query *q, struct kti_object task)
{
	if (!kti_read(q, task, "fs"))
		return (struct kti_linux_viewer){ 0 };

	struct kti_object root = kti_member(q, task, "fs.root");

	return (struct kti_linux_viewer){ .root_mount = kti_linux_mount_of(q, root).address,
					  .root_dentry = kti_read(q, root, "dentry") };
}

/* A kernel can panic as process 1 exits, after that has let go of its root and namespaces. */
struct kti_object kti_linux_init_process(struct kti_query *q)
{
	struct kti_object pids = kti_global(q, "init_pid_ns", "struct pid_namespace");
	struct kti_object task = kti_follow(q, pids, "child_reaper");

	return kti_read(q, task, "fs") && kti_read(q, task, "nsproxy")
		       ? task
		       : kti_global(q, "init_task", "struct task_struct");
}

struct kti_linux_viewer kti_linux_init_viewer(struct kti_query *q)
{
	if (q->error)
		return (struct kti_linux_viewer){ 0 };

	struct kti_linux_viewer viewer = kti_linux_viewer_of(q, kti_linux_init_process(q));

	return kti_worked(q) ? viewer : (struct kti_linux_viewer){ 0 };
}

void kti_linux_viewer_free(struct kti_linux_viewer *viewer)
{
	kti_map_free(&viewer->mounts);
	kti_arena_free(&viewer->arena);
}

const char *kti_linux_path_of(struct kti_query *q, struct kti_object object)
{
	struct kti_linux_viewer viewer = kti_linux_init_viewer(q);
	const char *text = kti_linux_path(q, &viewer, q->arena, object);

	kti_linux_viewer_free(&viewer);
	return text;
}

static struct kti_object call_d_path(struct kti_query *q, const struct kti_object *arguments)
{
	struct kti_object object = *arguments;

	if (kti_type_strip(object.type)->kind == KTI_POINTER) {
		object = kti_follow(q, object, "");
		/* As `vm_file` is in an anonymous mapping. */
		if (!object.address)
			return kti_op_string(q, "");
	}
	return kti_op_string(q, kti_linux_path_of(q, object));
}

const struct kti_subject kti_linux_path_subject = {
	.functions = KTI_FUNCTIONS({ .name = "d_path",
				     .usage = "FILE",
				     .summary = "the path of a file, path, mount, dentry or inode",
				     .arity = 1,
				     .call = call_d_path }),
};
