/* `mounts`, in the terms of /proc/PID/mountinfo, and the hint for a frozen file system. */
#include "inspect/model/view.h"
#include "inspect/os/linux/fs/mounts.h"
#include "inspect/os/linux/fs/path.h"
#include "inspect/os/linux/lib/wiped.h"
#include "inspect/os/linux/sched/tasks.h"

#define MNT_READONLY 0x40
#define MNT_SHARED 0x1000
#define MNT_UNBINDABLE 0x2000
#define MNT_UMOUNT 0x8000000
#define SB_RDONLY 0x1

struct flag {
	uint64_t bit;
	const char *name;
};

static const struct flag mount_flags[] = {
	{ 0x1, "nosuid" },      { 0x2, "nodev" },     { 0x4, "noexec" },       { 0x8, "noatime" },
	{ 0x10, "nodiratime" }, { 0x20, "relatime" }, { 0x80, "nosymfollow" }, { 0 },
};

static const struct flag super_flags[] = {
	{ 0x10, "sync" }, { 0x80, "dirsync" }, { 0x40, "mand" }, { 0x2000000, "lazytime" }, { 0 },
};

static const char *flag_names(struct kti_arena *arena, uint64_t word, uint64_t read_only,
			      const struct flag *flags)
{
	const char *text = word & read_only ? "ro" : "rw";

	for (; flags->name; flags++)
		if (word & flags->bit)
			text = kti_arena_format(arena, "%s,%s", text, flags->name);
	return text;
}

static bool is_idmapped(struct kti_query *q, struct kti_object mount)
{
	if (kti_has(mount, "mnt.mnt_idmap"))
		return kti_read(q, mount, "mnt.mnt_idmap") !=
		       kti_global(q, "nop_mnt_idmap", "void").address;
	return kti_has(mount, "mnt.mnt_userns") &&
	       kti_read(q, mount, "mnt.mnt_userns") !=
		       kti_global(q, "init_user_ns", "void").address;
}

static const char *options_of(struct kti_query *q, struct kti_arena *arena, struct kti_object mount)
{
	const char *text =
		flag_names(arena, kti_read(q, mount, "mnt.mnt_flags"), MNT_READONLY, mount_flags);

	return is_idmapped(q, mount) ? kti_arena_format(arena, "%s,idmapped", text) : text;
}

static const char *propagation_of(struct kti_query *q, struct kti_arena *arena,
				  struct kti_object mount)
{
	bool has_own_word = kti_has(mount, "mnt_t_flags");
	uint64_t flags = kti_read(q, mount, "mnt_t_flags|mnt.mnt_flags");
	const char *text = "";

	if (flags & (has_own_word ? kti_constant(q, "T_SHARED") : MNT_SHARED))
		text = kti_arena_format(arena, " shared:%" PRIu64,
					kti_read(q, mount, "mnt_group_id"));
	if (kti_read(q, mount, "mnt_master"))
		text = kti_arena_format(arena, "%s master:%" PRIu64, text,
					kti_read(q, mount, "mnt_master.mnt_group_id"));
	if (flags & (has_own_word ? kti_constant(q, "T_UNBINDABLE") : MNT_UNBINDABLE))
		text = kti_arena_format(arena, "%s unbindable", text);
	return *text ? text + 1 : "";
}

static const char *type_of(struct kti_query *q, struct kti_arena *arena,
			   struct kti_object superblock)
{
	const char *type = kti_linux_read_name(q, superblock, "s_type.name");
	const char *subtype = kti_read(q, superblock, "s_subtype")
				      ? kti_linux_read_name(q, superblock, "s_subtype")
				      : "";

	return *subtype ? kti_arena_format(arena, "%s.%s", type, subtype) : type;
}

static const char *root_of(struct kti_query *q, struct kti_arena *arena, struct kti_object mount)
{
	struct kti_object root = kti_follow(q, mount, "mnt.mnt_root");
	const char *text = kti_linux_dentry_path(q, arena, root);

	return kti_linux_is_unlinked(q, root) ? kti_arena_format(arena, "%s//deleted", text) : text;
}

/* 0 if the file system is not frozen. Writers block from the first level on. */
static uint64_t freeze_level(struct kti_query *q, struct kti_object superblock)
{
	uint64_t level = kti_read(q, superblock, "s_writers.frozen");

	if (!kti_read(q, superblock, "s_type") ||
	    (level && level > kti_constant(q, "SB_FREEZE_COMPLETE")))
		kti_raise(q, KTI_ECORRUPT, "the superblock at 0x%" PRIx64 " is corrupt",
			  superblock.address);
	return level;
}

/* The caller has set the cells that depend on the namespace. */
static void put_mount(struct kti_query *q, struct kti_rows *out, struct kti_object mount)
{
	struct kti_object superblock = kti_follow(q, mount, "mnt.mnt_sb");
	struct kti_arena *arena = &out->arena;

	KTI_CELL(out, "address", mount.address);
	KTI_CELL(out, "id", kti_read(q, mount, "mnt_id"));
	KTI_CELL(out, "parent", kti_read(q, mount, "mnt_parent.mnt_id"));
	KTI_CELL(out, "source",
		 kti_read(q, mount, "mnt_devname") ? kti_linux_read_name(q, mount, "mnt_devname")
						   : "none");
	KTI_CELL(out, "root", root_of(q, arena, mount));
	KTI_CELL(out, "options", options_of(q, arena, mount));
	KTI_CELL(out, "propagation", propagation_of(q, arena, mount));
	KTI_CELL(out, "superblock", superblock.address);
	KTI_CELL(out, "type", type_of(q, arena, superblock));
	KTI_CELL(out, "device", kti_linux_device_of(q, arena, superblock));
	KTI_CELL(out, "super_flags",
		 flag_names(arena, kti_read(q, superblock, "s_flags"), SB_RDONLY, super_flags));
	KTI_CELL(out, "frozen", freeze_level(q, superblock));
	kti_end_row(out);
}

/* A viewer that has a root does not see what is outside it. */
static void put_namespace(struct kti_query *q, struct kti_rows *out,
			  struct kti_linux_viewer *viewer, struct kti_object namespace)
{
	uint64_t number = kti_read(q, namespace, "ns.inum");

	KTI_FOR(q, mount, kti_linux_namespace_mounts(q, namespace)) {
		bool is_visible = false;
		const char *path = "";

		/* The next mount sets this cell again if this one has no row. */
		KTI_CELL(out, "path",
			 path = kti_linux_mount_point(q, viewer, &out->arena, mount, &is_visible));
		if (*path && viewer->root_mount && !is_visible)
			continue;
		KTI_CELL(out, "namespace", number);
		put_mount(q, out, mount);
	}
}

static void put_task_mounts(struct kti_query *q, struct kti_rows *out, struct kti_object task,
			    struct kti_map *listed)
{
	if (!kti_read(q, task, "nsproxy") || !kti_read(q, task, "fs"))
		return;

	struct kti_linux_viewer viewer = kti_linux_viewer_of(q, task);
	const char *root = kti_arena_format(q->arena, "%" PRIx64, viewer.root_dentry);

	if (kti_map_add(listed, root, viewer.root_mount, out))
		put_namespace(q, out, &viewer, kti_follow(q, task, "nsproxy.mnt_ns"));
	kti_linux_viewer_free(&viewer);
}

/* A mount that `umount -l` detached lives on while anything uses it. */
static void put_all_mounts(struct kti_query *q, struct kti_rows *out)
{
	struct kti_linux_viewer viewer = { 0 };

	KTI_FOR(q, namespace, kti_linux_mount_namespaces(q))
		put_namespace(q, out, &viewer, namespace);
	kti_linux_viewer_free(&viewer);
	KTI_FOR(q, mount, kti_linux_mounts(q))
		if (kti_read(q, mount, "mnt.mnt_flags") & MNT_UMOUNT &&
		    !kti_read(q, mount, "mnt_ns"))
			put_mount(q, out, mount);
}

static void list_mounts(struct kti_query *q, struct kti_rows *out)
{
	struct kti_map listed = { 0 };

	if (kti_option_given(out->args, "all") && out->argument)
		kti_raise(q, KTI_EUSAGE, "give either --all or a THREAD");
	else if (kti_option_given(out->args, "all"))
		put_all_mounts(q, out);
	else if (!out->argument)
		put_task_mounts(q, out, kti_linux_init_process(q), &listed);
	KTI_EACH(thread, &out->threads)
		put_task_mounts(q, out, kti_linux_task_of(q, thread), &listed);
	kti_map_free(&listed);
}

/* ---- Namespaces */

struct tenants {
	uint64_t count;
	struct kti_object first;
};

static void list_namespaces(struct kti_query *q, struct kti_rows *out)
{
	struct kti_map tenants = { 0 };
	size_t damage = q->damage;

	if (out->argument)
		kti_raise(q, KTI_EUSAGE, "give either --namespaces or a THREAD");
	KTI_FOR(q, leader, kti_linux_processes(q)) {
		uint64_t namespace =
			kti_read(q, leader, "nsproxy") ? kti_read(q, leader, "nsproxy.mnt_ns") : 0;
		struct tenants *own = kti_map_get(&tenants, NULL, namespace);

		if (!own) {
			own = KTI_NEW(q->arena, struct tenants);
			own->first = leader;
			kti_map_add(&tenants, NULL, namespace, own);
		}
		own->count++;
	}

	bool is_count_whole = q->damage == damage;

	KTI_FOR(q, namespace, kti_linux_mount_namespaces(q)) {
		const struct tenants *own = kti_map_get(&tenants, NULL, namespace.address);

		KTI_CELL(out, "address", namespace.address);
		KTI_CELL(out, "namespace", kti_read(q, namespace, "ns.inum"));
		KTI_CELL(out, "mounts", kti_read(q, namespace, "nr_mounts|mounts"));
		if (is_count_whole)
			KTI_CELL(out, "processes", own ? own->count : 0);
		else
			kti_cell_unknown(out, "processes", "the list of processes is damaged");
		if (own) {
			KTI_CELL(out, "pid", kti_read(q, own->first, "tgid"));
			KTI_CELL(out, "process", kti_linux_read_name(q, own->first, "comm"));
		}
		kti_end_row(out);
	}
	kti_map_free(&tenants);
}

static const struct kti_view namespaces = {
	.name = "mounts",
	.summary = "mount namespaces, that with the most mounts first",
	.columns = KTI_COLUMNS(
		{ "namespace", KTI_AS_NUMBER, .help = "the inode number of /proc/PID/ns/mnt" },
		{ "mounts", KTI_AS_NUMBER }, { "processes", KTI_AS_NUMBER },
		{ "address", KTI_AS_ADDRESS, .help = "of its struct mnt_namespace",
		  .json_only = true },
		{ "pid", KTI_AS_NUMBER, .help = "of its oldest process" },
		{ "process", KTI_AS_TEXT }),
	.order = "-mounts",
	.rows = list_namespaces,
};

static const struct kti_view mounts = {
	.name = "mounts",
	.group = KTI_GROUP_IO,
	.summary = "mounted file systems, as in /proc/PID/mountinfo",
	.details =
		"It shows what THREAD sees from its root directory, by default what process 1 sees.\n",
	.options = KTI_OPTIONS({ "all", KTI_FLAG, .letter = 'a',
				 .help = "those of every namespace, and the detached ones" },
			       { "namespaces", KTI_FLAG, .help = "list the namespaces instead",
				 .view = &namespaces }),
	.argument = KTI_THREAD_ARGUMENT,
	.columns = KTI_COLUMNS(
		{ "namespace", KTI_AS_NUMBER, .help = "null if it is detached" },
		{ "id", KTI_AS_NUMBER }, { "parent", KTI_AS_NUMBER, .json_only = true },
		{ "device", KTI_AS_TEXT, .help = "as MAJOR:MINOR", .json_only = true },
		{ "source", KTI_AS_TEXT, .help = "as it was given to mount" },
		{ "type", KTI_AS_TEXT }, { "options", KTI_AS_TEXT, .help = "of the mount" },
		{ "super_flags", KTI_AS_TEXT, .title = "SUPER",
		  .help = "of the file system, without those of its own type" },
		{ "frozen", KTI_AS_BOOLEAN, .help = "or being frozen, so that writers block" },
		{ "root", KTI_AS_TEXT, .help = "the directory of the file system that it shows",
		  .json_only = true },
		{ "propagation", KTI_AS_TEXT, .help = "as in \"shared:2 master:1\"",
		  .json_only = true },
		{ "address", KTI_AS_ADDRESS, .help = "of its struct mount", .json_only = true },
		{ "superblock", KTI_AS_ADDRESS, .json_only = true },
		{ "path", KTI_AS_TEXT, .help = "null if it is detached" }),
	.if_empty = "it sees no mounts",
	.rows = list_mounts,
};

/* ---- The hint */

static void check_frozen(struct kti_query *q, const struct kti_evidence *evidence, kti_hints *hints)
{
	struct kti_hint hint = { .kind = "frozen", .time_ns = KTI_UNKNOWN, .next = "mounts" };

	(void)evidence;
	if (!kti_program_symbol(q->program, "super_blocks") || !q->program->types)
		return;
	KTI_FOR(q, superblock, kti_linux_superblocks(q)) {
		uint64_t level = freeze_level(q, superblock);

		if (!level || q->error)
			continue;

		const char *type = type_of(q, q->arena, superblock);
		const char *device = kti_linux_read_name(q, superblock, "s_id");
		struct kti_object root = kti_follow(q, superblock, "s_root");
		const char *path = kti_linux_path_of(q, root);
		bool is_complete = level == kti_constant(q, "SB_FREEZE_COMPLETE");

		if (q->error)
			continue;
		hint.count++;
		hint.text =
			kti_arena_format(q->arena, "the %s file system of %s, on %s, is %s", type,
					 device, path, is_complete ? "frozen" : "being frozen");
	}
	if (hint.count)
		*KTI_PUSH(q->arena, hints) = hint;
}

const struct kti_subject kti_linux_mountinfo_subject = { .views = KTI_VIEWS(&mounts),
							 .check = check_frozen };
