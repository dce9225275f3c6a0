#include "inspect/os/linux/cgroup/cgroups.h"

#include <string.h>

#include "inspect/os/linux/lib/wiped.h"

#define CSS "cgroup_subsys_state"
#define CSS_IS_ONLINE 2 /* CSS_ONLINE, whose enum has no name and so may not be in BTF */
#define MAX_DEPTH 2048  /* a deeper path would not fit in PATH_MAX */
#define MAX_NAME 255

/* A walk by levels. `inner` yields the children of found[next - 1]. */
struct tree {
	struct kti_iterator iterator;
	kti_objects found;
	size_t next;
};

/* A child must point back to its parent, and so the walk cannot come to it twice. */
static bool next_child(struct kti_query *q, struct tree *tree)
{
	struct kti_iterator *self = &tree->iterator;

	while (kti_next(q, self->inner, &self->object)) {
		if (kti_read(q, self->object, "parent") !=
			    tree->found.items[tree->next - 1].address ||
		    self->object.address == tree->found.items->address)
			kti_raise(q, KTI_ECORRUPT, "the one at 0x%" PRIx64 " has another parent",
				  self->object.address);
		if (kti_iterator_survive(q, self))
			return true;
	}
	return false;
}

static bool next_in_tree(struct kti_query *q, struct kti_iterator *self)
{
	struct tree *tree = (struct tree *)self;

	while (self->count && !next_child(q, tree)) {
		if (q->error || tree->next == tree->found.count)
			return false;
		kti_iterator_free(&self->inner);
		self->inner = kti_named(
			kti_list(q, kti_member(q, tree->found.items[tree->next++], "children"), CSS,
				 "sibling"),
			"a cgroup's children");
		kti_iterator_survive(q, self);
	}
	*KTI_PUSH(&self->arena, &tree->found) = self->object;
	return true;
}

struct kti_iterator *kti_linux_css_tree(struct kti_query *q, struct kti_object top)
{
	struct tree *tree = kti_iterator_new(q, sizeof(*tree), next_in_tree, NULL);

	if (!tree)
		return NULL;
	tree->iterator.object = top;
	return kti_named(&tree->iterator, "the tree of cgroups");
}

static struct kti_object cgroup_around(struct kti_query *q, uint64_t self)
{
	return kti_struct_at(q, "cgroup",
			     self - kti_member(q, kti_struct_at(q, "cgroup", 0), "self").address);
}

static bool next_cgroup(struct kti_query *q, struct kti_iterator *self)
{
	struct kti_object css;

	if (!kti_next(q, self->source, &css))
		return false;
	self->object = cgroup_around(q, css.address);
	return true;
}

static struct kti_iterator *subtree(struct kti_query *q, struct kti_object cgroup)
{
	return kti_named(kti_iterator_new(q, sizeof(struct kti_iterator), next_cgroup,
					  kti_linux_css_tree(q, kti_member(q, cgroup, "self"))),
			 "the cgroups");
}

/* The unified hierarchy exists from boot, and the kernel hides it until it is mounted. */
static struct kti_iterator *cgroups_of_root(struct kti_query *q, struct kti_object root)
{
	return kti_read(q, root, "hierarchy_id") || kti_read(q, root, "nr_cgrps.counter") > 1 ||
			       kti_read(q, kti_global(q, "cgrp_dfl_visible", "bool"), "")
		       ? subtree(q, kti_member(q, root, "cgrp"))
		       : NULL;
}

struct kti_iterator *kti_linux_cgroups(struct kti_query *q)
{
	if (kti_check(q, kti_program_need_types(q->program)) &&
	    !kti_program_symbol(q->program, "cgroup_roots"))
		kti_raise(q, KTI_ENOTFOUND, "this kernel was built without cgroups");
	return kti_nested(q,
			  kti_named(kti_list(q, kti_global(q, "cgroup_roots", "struct list_head"),
					     "cgroup_root", "root_list"),
				    "the hierarchies of cgroups"),
			  cgroups_of_root);
}

/* A set of tasks has them on up to three lists. */
static struct kti_iterator *lists_of_link(struct kti_query *q, struct kti_object link)
{
	static const char *const lists[] = { "cset.tasks", "cset.mg_tasks", "cset.dying_tasks" };
	kti_objects heads = { 0 };

	for (size_t i = 0; i < KTI_COUNT(lists); i++)
		if (kti_has(link, lists[i]))
			*KTI_PUSH(q->arena, &heads) = kti_member(q, link, lists[i]);
	return kti_vector(q, heads);
}

static struct kti_iterator *tasks_on(struct kti_query *q, struct kti_object head)
{
	return kti_named(kti_list(q, head, "task_struct", "cg_list"), "a cgroup's tasks");
}

struct kti_iterator *kti_linux_cgroup_tasks(struct kti_query *q, struct kti_object cgroup)
{
	struct kti_iterator *links = kti_named(
		kti_list(q, kti_member(q, cgroup, "cset_links"), "cgrp_cset_link", "cset_link"),
		"a cgroup's sets of tasks");

	return kti_nested(q, kti_nested(q, links, lists_of_link), tasks_on);
}

bool kti_linux_cgroup_is_dying(struct kti_query *q, struct kti_object cgroup)
{
	return !(kti_linux_read_intact(q, cgroup, "self.flags") & CSS_IS_ONLINE);
}

const char *kti_linux_cgroup_path(struct kti_query *q, struct kti_arena *arena,
				  struct kti_object cgroup)
{
	KTI_VECTOR(const char *) names = { 0 };
	size_t len = 0;

	for (uint64_t parent; (parent = kti_read(q, cgroup, "self.parent"));
	     cgroup = cgroup_around(q, parent)) {
		const char *name = kti_read_string(q, kti_read(q, cgroup, "kn.name"), MAX_NAME);

		if (!*name || names.count == MAX_DEPTH)
			kti_raise(q, KTI_ECORRUPT, "the path of a cgroup is corrupt");
		*KTI_PUSH(arena, &names) = name;
		len += 1 + strlen(name);
	}
	if (!len)
		return "/";

	char *path = kti_arena_alloc(arena, len + 1, 1), *end = path;

	while (names.count)
		end = stpcpy(stpcpy(end, "/"), names.items[--names.count]);
	return path;
}

const struct kti_subject kti_linux_cgroups_subject = {
	.walkers = KTI_WALKERS({ .name = "cgroup",
				 .summary = "every cgroup, with the dying ones",
				 .yields = "cgroup",
				 .brief = "level name=kn->name",
				 .all = kti_linux_cgroups },
			       { .name = "cgroup_tree",
				 .summary = "a cgroup and all those below it",
				 .takes = "cgroup",
				 .yields = "cgroup",
				 .brief = "level name=kn->name",
				 .from = subtree },
			       { .name = "cgroup_task",
				 .summary = "the tasks of a cgroup itself",
				 .takes = "cgroup",
				 .yields = "task_struct",
				 .brief = "pid comm",
				 .from = kti_linux_cgroup_tasks }),
};
