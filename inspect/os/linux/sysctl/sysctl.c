/* The tree under /proc/sys. Each directory is a red-black tree of entries. The namespaces of a task
 * add trees of their own to the common one, which has only links to them. */
#include <string.h>
#include <sys/stat.h>

#include "inspect/os/linux/lib/wiped.h"
#include "inspect/os/linux/sched/tasks.h"
#include "inspect/os/linux/sysctl/sysctl.h"

#define MAX_NAME 255
#define MAX_DEPTH 32

struct walk {
	struct kti_object task;
	bool wants_initial;
	kti_sysctls *sysctls;
	struct kti_map directories;
	/* The first namespaces. One that the kernel lacks is empty. */
	struct kti_span uts, ipc, net, user;
};

static struct kti_span first_namespace(struct kti_query *q, const char *name, const char *type)
{
	struct kti_object variable = kti_global(q, name, type);
	struct kti_span span = { variable.address, kti_sizeof(q, variable) };

	kti_worked(q);
	return span;
}

/* Some handlers are given the first namespace's data, and move to the reader's. */
static void enter_namespace(const struct walk *walk, struct kti_leaf *leaf)
{
	if (kti_span_has(walk->uts, leaf->data))
		leaf->data += kti_read(leaf->q, leaf->task, "nsproxy.uts_ns") - walk->uts.start;
	else if (kti_span_has(walk->ipc, leaf->data))
		leaf->data += kti_read(leaf->q, leaf->task, "nsproxy.ipc_ns") - walk->ipc.start;
}

/* The image has zeros for a namespace's settings, which are given their first values at boot. */
static const char *initial_value(const struct walk *walk, struct kti_leaf leaf, const char *handler)
{
	if (kti_span_has(walk->net, leaf.data) || kti_span_has(walk->ipc, leaf.data) ||
	    kti_span_has(walk->user, leaf.data))
		return NULL;
	leaf.from_image = true;

	const char *value = kti_sysctl_decode(&leaf, handler);

	return kti_worked(leaf.q) ? value : NULL;
}

/* The name of an entry's handler, without the suffix that a compiler may have added. */
static const char *handler_of(struct kti_query *q, struct kti_object entry)
{
	uint64_t address = kti_read(q, entry, "proc_handler");
	struct kti_place place = { 0 };

	if (!q->error)
		kti_check(q, kti_program_place(q->program, address, &place));
	if (!place.symbol || place.symbol->address != address)
		return kti_arena_format(q->arena, "0x%" PRIx64, address);
	return kti_arena_text(q->arena, place.symbol->name, strcspn(place.symbol->name, "."));
}

static void add_leaf(struct kti_query *q, struct walk *walk, struct kti_object entry,
		     const char *name, uint64_t mode)
{
	struct kti_leaf leaf = { .q = q,
				 .task = walk->task,
				 .entry = entry,
				 .name = strrchr(name, '.') ? strrchr(name, '.') + 1 : name,
				 .data = kti_read(q, entry, "data"),
				 .size = kti_read(q, entry, "maxlen") };
	struct kti_sysctl *sysctl = KTI_PUSH(q->arena, walk->sysctls);

	*sysctl = (struct kti_sysctl){ .name = name,
				       .handler = handler_of(q, entry),
				       .writable = mode & 0222,
				       .is_root_only = !(mode & S_IROTH) };
	if (!q->error && !(mode & 0444)) {
		sysctl->reason = "it can only be written";
		return;
	}
	if (!q->error && walk->wants_initial)
		sysctl->initial = initial_value(walk, leaf, sysctl->handler);
	enter_namespace(walk, &leaf);
	sysctl->value = kti_sysctl_decode(&leaf, sysctl->handler);
	if (!q->error)
		return;
	sysctl->value = NULL;
	sysctl->reason = kti_arena_format(q->arena, "%s: %s", sysctl->handler, q->error->message);
	if (q->error->code == KTI_ENOTFOUND)
		kti_worked(q);
	else
		kti_survive(q, "%s", name);
}

/* As sysctl(8) does, show a dot within a name, such as a VLAN device's, as a slash. */
static const char *name_of(struct kti_query *q, struct kti_object entry, const char *prefix)
{
	char *name = kti_arena_format(q->arena, "%s%s", prefix,
				      kti_read_string(q, kti_read(q, entry, "procname"), MAX_NAME));

	for (char *dot = name + strlen(prefix); (dot = strchr(dot, '.'));)
		*dot = '/';
	return name;
}

/* NOLINTBEGIN(misc-no-recursion): bounded by MAX_DEPTH */

static void add_directory(struct kti_query *q, struct walk *walk, struct kti_object directory,
			  const char *prefix, int depth);

/* A header has an array of entries, and an array of nodes in the same order. */
static void add_node(struct kti_query *q, struct walk *walk, struct kti_object node,
		     const char *prefix, int depth)
{
	struct kti_object header = kti_follow(q, node, "header");
	uint64_t size = kti_sizeof(q, node), offset = node.address - kti_read(q, header, "node");
	struct kti_object entry =
		kti_element(q, kti_member(q, header, "ctl_table"), size ? offset / size : 0);
	const char *name = name_of(q, entry, prefix);
	uint64_t mode = kti_read(q, entry, "mode");
	struct kti_object directory = kti_struct_at(q, "ctl_dir", 0);

	directory.address = header.address - kti_member(q, directory, "header").address;
	if (!q->error && S_ISDIR(mode))
		add_directory(q, walk, directory, kti_arena_format(q->arena, "%s.", name),
			      depth + 1);
	else if (!q->error && !S_ISLNK(mode))
		add_leaf(q, walk, entry, name, mode);
}

static void add_directory(struct kti_query *q, struct walk *walk, struct kti_object directory,
			  const char *prefix, int depth)
{
	struct kti_object root = kti_member(q, directory, "root.rb_node");
	const char *what = kti_arena_format(q->arena, "the sysctls %s*", prefix);

	if (!q->error &&
	    (depth > MAX_DEPTH || !kti_map_add(&walk->directories, NULL, directory.address, walk)))
		kti_raise(q, KTI_ECORRUPT, "it leads back to 0x%" PRIx64, directory.address);
	if (!kti_read(q, root, ""))
		kti_linux_check_page(q, root.address, "their directory");
	KTI_FOR(q, node, kti_named(kti_rbtree(q, root, "ctl_node", "node"), what)) {
		add_node(q, walk, node, prefix, depth);
		kti_survive(q, "%s", what);
	}
	kti_survive(q, "%s", what);
}

/* NOLINTEND(misc-no-recursion) */

/* Which namespaces have a tree depends on the kernel's age and configuration. */
static void add_trees(struct kti_query *q, struct walk *walk)
{
	static const char *const paths[] = { "nsproxy.net_ns.sysctls.dir",
					     "nsproxy.ipc_ns.ipc_set.dir",
					     "nsproxy.ipc_ns.mq_set.dir", "cred.user_ns.set.dir" };
	struct kti_object common = kti_global(q, "sysctl_table_root", "struct ctl_table_root");

	add_directory(q, walk, kti_member(q, common, "default_set.dir"), "", 0);
	for (size_t i = 0; i < KTI_COUNT(paths); i++)
		if (kti_has(walk->task, paths[i]))
			add_directory(q, walk, kti_member(q, walk->task, paths[i]), "", 0);
	if (kti_has(walk->task, "nsproxy.pid_ns_for_children.set"))
		add_directory(q, walk,
			      kti_member(q, kti_linux_pid_namespace(q, walk->task), "set.dir"), "",
			      0);
}

static void need_initial_values(struct kti_query *q)
{
	struct kti_program *program = q->program;

	kti_program_need_dwarf(program);
	if (!program->kernel.image)
		kti_raise(q, KTI_ENOTFOUND, "the initial values are in the kernel's vmlinux: %s",
			  program->no_dwarf_reason);
	else if (!kti_image_has_code(program->kernel.image))
		kti_raise(q, KTI_ENOTFOUND,
			  "%s has only debug information; the initial values are in the "
			  "stripped vmlinux, so give that with -k too",
			  program->kernel.image->path);
}

static void list_sysctls(struct kti_query *q, const struct kti_sysctl_scope *scope,
			 kti_sysctls *sysctls)
{
	struct walk walk = { .wants_initial = scope->wants_initial, .sysctls = sysctls };

	if (scope->wants_initial)
		need_initial_values(q);
	walk.task = scope->thread ? kti_linux_task_of(q, scope->thread)
				  : kti_global(q, "init_task", "struct task_struct");
	if (!kti_read(q, walk.task, "nsproxy"))
		kti_raise(q, KTI_ENOTFOUND, "that thread has exited, and has no namespaces");
	if (q->error)
		return;
	walk.uts = first_namespace(q, "init_uts_ns", "struct uts_namespace");
	walk.ipc = first_namespace(q, "init_ipc_ns", "struct ipc_namespace");
	walk.net = first_namespace(q, "init_net", "struct net");
	walk.user = first_namespace(q, "init_user_ns", "struct user_namespace");
	add_trees(q, &walk);
	kti_map_free(&walk.directories);
}

const struct kti_subject kti_linux_sysctl_subject = { .sysctls = list_sysctls,
						      .has_sysctl_scopes = true };
