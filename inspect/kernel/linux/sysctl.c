/* The tree under /proc/sys. Each directory is a red-black tree of entries. The namespaces of a task
 * add trees of their own to the common one, which has only links to them. */
#include <string.h>
#include <sys/stat.h>

#include "inspect/kernel/linux/sysctl.h"

#define MAX_NAME 255
#define MAX_DEPTH 32

struct walk {
	struct kti_object task;
	bool wants_initial;
	struct kti_arena *arena;
	kti_sysctls *sysctls;
	struct kti_map directories;
	struct kti_error *err;
};

struct kti_object kti_linux_pid_namespace(struct kti_object task, struct kti_error **err)
{
	struct kti_object pid = kti_follow(task, "thread_pid", err);

	return kti_follow(
		kti_element(kti_member(pid, "numbers", err), kti_read(pid, "level", err), err),
		"ns", err);
}

/* False if the kernel has no such variable. */
static bool lies_in(struct kti_program *program, const char *name, uint64_t address,
		    uint64_t *offset)
{
	struct kti_error *err = NULL;
	struct kti_object variable = kti_variable(program, name, &err);
	uint64_t size = kti_sizeof(variable, &err);

	*offset = address - variable.address;
	return kti_succeeded(err) && *offset < size;
}

/* Some handlers are given the first namespace's data, and move to the reader's. */
static void enter_namespace(struct kti_leaf *leaf)
{
	uint64_t offset;

	if (lies_in(leaf->program, "init_uts_ns", leaf->data, &offset))
		leaf->data = kti_read(leaf->task, "nsproxy.uts_ns", &leaf->err) + offset;
	else if (lies_in(leaf->program, "init_ipc_ns", leaf->data, &offset))
		leaf->data = kti_read(leaf->task, "nsproxy.ipc_ns", &leaf->err) + offset;
}

/* The image has zeros for a namespace's settings, which are given their first values at boot. */
static const char *initial_value(struct kti_leaf leaf, const char *handler)
{
	static const char *const filled_at_boot[] = { "init_net", "init_ipc_ns", "init_user_ns" };
	uint64_t offset;

	for (size_t i = 0; i < KTI_COUNT(filled_at_boot); i++)
		if (lies_in(leaf.program, filled_at_boot[i], leaf.data, &offset))
			return NULL;
	leaf.from_image = true;

	const char *value = kti_sysctl_decode(&leaf, handler);

	return kti_succeeded(leaf.err) ? value : NULL;
}

/* Without the suffix that a compiler may have added. */
static const char *handler_of(struct kti_leaf *leaf)
{
	uint64_t address = kti_read(leaf->entry, "proc_handler", &leaf->err);
	struct kti_place place = { 0 };

	if (!leaf->err)
		leaf->err = kti_program_place(leaf->program, address, &place);
	if (!place.symbol || place.symbol->address != address)
		return kti_arena_format(leaf->arena, "0x%" PRIx64, address);
	return kti_arena_text(leaf->arena, place.symbol->name, strcspn(place.symbol->name, "."));
}

static void add_leaf(struct walk *walk, struct kti_object entry, const char *name, uint64_t mode)
{
	struct kti_leaf leaf = { .program = entry.program,
				 .arena = walk->arena,
				 .task = walk->task,
				 .entry = entry,
				 .name = strrchr(name, '.') ? strrchr(name, '.') + 1 : name };
	struct kti_sysctl *sysctl = KTI_PUSH(walk->arena, walk->sysctls);

	leaf.data = kti_read(entry, "data", &leaf.err);
	leaf.size = kti_read(entry, "maxlen", &leaf.err);
	*sysctl = (struct kti_sysctl){ .name = name,
				       .handler = handler_of(&leaf),
				       .writable = mode & 0222,
				       .is_root_only = !(mode & S_IROTH) };
	if (!leaf.err && !(mode & 0444)) {
		sysctl->reason = "it can only be written";
		return;
	}
	if (!leaf.err && walk->wants_initial)
		sysctl->initial = initial_value(leaf, sysctl->handler);
	enter_namespace(&leaf);
	sysctl->value = kti_sysctl_decode(&leaf, sysctl->handler);
	if (!leaf.err)
		return;
	sysctl->value = NULL;
	sysctl->reason =
		kti_arena_format(walk->arena, "%s: %s", sysctl->handler, leaf.err->message);
	if (leaf.err->code == KTI_ENOTFOUND)
		kti_error_free(leaf.err);
	else
		kti_fail(&walk->err, kti_error_wrap(leaf.err, "%s", name));
}

/* As sysctl(8) does, show a dot within a name, such as a VLAN device's, as a slash. */
static const char *name_of(struct walk *walk, struct kti_object entry, const char *prefix,
			   struct kti_error **err)
{
	char *name =
		kti_arena_format(walk->arena, "%s%s", prefix,
				 kti_read_string(entry.program, kti_read(entry, "procname", err),
						 MAX_NAME, walk->arena, err));

	for (char *dot = name + strlen(prefix); (dot = strchr(dot, '.'));)
		*dot = '/';
	return name;
}

/* NOLINTBEGIN(misc-no-recursion): bounded by MAX_DEPTH */

static void add_directory(struct walk *walk, struct kti_object directory, const char *prefix,
			  int depth);

/* A header has an array of entries, and one of nodes in the same order. */
static struct kti_error *add_node(struct walk *walk, struct kti_object node, const char *prefix,
				  int depth)
{
	struct kti_error *err = NULL;
	struct kti_object header = kti_follow(node, "header", &err);
	uint64_t size = kti_sizeof(node, &err),
		 offset = node.address - kti_read(header, "node", &err);
	struct kti_object entry =
		kti_element(kti_member(header, "ctl_table", &err), size ? offset / size : 0, &err);
	const char *name = name_of(walk, entry, prefix, &err);
	uint64_t mode = kti_read(entry, "mode", &err);
	struct kti_object directory = kti_struct_at(node.program, "ctl_dir", 0, &err);

	directory.address = header.address - kti_member(directory, "header", &err).address;
	if (!err && S_ISDIR(mode))
		add_directory(walk, directory, kti_arena_format(walk->arena, "%s.", name),
			      depth + 1);
	else if (!err && !S_ISLNK(mode))
		add_leaf(walk, entry, name, mode);
	return err;
}

static void add_directory(struct walk *walk, struct kti_object directory, const char *prefix,
			  int depth)
{
	struct kti_error *err = NULL;
	struct kti_object root = kti_member(directory, "root.rb_node", &err);
	kti_objects nodes = { 0 };

	if (!err &&
	    (depth > MAX_DEPTH || !kti_map_add(&walk->directories, NULL, directory.address, walk)))
		err = kti_error(KTI_ECORRUPT, "it leads back to 0x%" PRIx64, directory.address);
	if (!kti_read(root, "", &err))
		kti_linux_check_page(directory.program, root.address, "their directory", &err);
	if (!err)
		err = kti_tree_collect(root, "ctl_node", "node", walk->arena, &nodes);
	KTI_EACH(node, &nodes)
		kti_fail(&err, add_node(walk, *node, prefix, depth));
	kti_fail(&walk->err, kti_error_wrap(err, "the sysctls %s*", prefix));
}

/* NOLINTEND(misc-no-recursion) */

/* Which namespaces have a tree depends on the kernel's age and configuration. */
static void add_trees(struct walk *walk)
{
	static const char *const paths[] = { "nsproxy.net_ns.sysctls.dir",
					     "nsproxy.ipc_ns.ipc_set.dir",
					     "nsproxy.ipc_ns.mq_set.dir", "cred.user_ns.set.dir" };
	struct kti_error *err = NULL;
	kti_objects roots = { 0 };

	*KTI_PUSH(walk->arena, &roots) =
		kti_member(kti_variable(walk->task.program, "sysctl_table_root", &err),
			   "default_set.dir", &err);
	for (size_t i = 0; i < KTI_COUNT(paths); i++)
		if (kti_has(walk->task, paths[i]))
			*KTI_PUSH(walk->arena, &roots) = kti_member(walk->task, paths[i], &err);
	if (kti_has(walk->task, "nsproxy.pid_ns_for_children.set"))
		*KTI_PUSH(walk->arena, &roots) =
			kti_member(kti_linux_pid_namespace(walk->task, &err), "set.dir", &err);
	walk->err = err;
	KTI_EACH(root, &roots)
		if (root->type != &kti_void)
			add_directory(walk, *root, "", 0);
}

static struct kti_error *need_initial_values(struct kti_program *program)
{
	kti_program_need_dwarf(program);
	if (!program->kernel.image)
		return kti_error(KTI_ENOTFOUND,
				 "the initial values are in the kernel's vmlinux: %s",
				 program->no_dwarf_reason);
	if (!kti_image_has_code(program->kernel.image))
		return kti_error(KTI_ENOTFOUND,
				 "%s has only debug information; the initial values are in the "
				 "stripped vmlinux, so give that with -k too",
				 program->kernel.image->path);
	return NULL;
}

struct kti_error *kti_linux_sysctls(struct kti_target *target, const struct kti_sysctl_view *view,
				    struct kti_arena *arena, kti_sysctls *sysctls)
{
	struct kti_program *program = &target->program;
	struct walk walk = { .wants_initial = view->wants_initial,
			     .arena = arena,
			     .sysctls = sysctls };

	KTI_TRY(kti_linux_prepare(program, "register_sysctl_mount_point"));
	kti_program_prefer(program, "proc_tcp_congestion_control");
	if (view->wants_initial)
		KTI_TRY(need_initial_values(program));
	walk.task = view->thread ? kti_struct_at(program, "task_struct", view->thread->address,
						 &walk.err)
				 : kti_variable(program, "init_task", &walk.err);
	if (!kti_read(walk.task, "nsproxy", &walk.err))
		kti_fail(&walk.err,
			 kti_error(KTI_ENOTFOUND, "that thread has exited, and has no namespaces"));
	KTI_TRY(walk.err);
	add_trees(&walk);
	kti_map_free(&walk.directories);
	return walk.err;
}
