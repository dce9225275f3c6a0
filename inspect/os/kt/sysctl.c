/* libkt's tree of sysctls. */
#include <kt/abi/sysctl.h>

#include "inspect/base/map.h"
#include "inspect/os/kt/kt.h"

#define MAX_DESCRIPTION 1024
#define MAX_DEPTH (KT_SYSCTL_NAME_MAX / 2 + 1)

struct walk {
	kti_sysctls *found;
	struct kti_map seen;
	uint64_t being_written;
};

static const char *stored_value(struct kti_query *q, struct kti_object node)
{
	uint64_t type = kti_read(q, node, "type"), data = kti_read(q, node, "data"),
		 size = kti_read(q, node, "size");

	if (type > KT_SYSCTL_BOOL || !size || (type != KT_SYSCTL_TEXT && size > sizeof(uint64_t)))
		kti_raise(q, KTI_ECORRUPT, "its type is not known");
	if (q->error)
		return NULL;
	if (type == KT_SYSCTL_TEXT)
		return kti_read_string(q, data, size - 1);
	if (type == KT_SYSCTL_SIGNED)
		return kti_arena_format(
			q->arena, "%" PRId64,
			(int64_t)kti_sign_extend(kti_read_at(q, data, size), 8 * (unsigned)size));
	return kti_arena_format(q->arena, "%" PRIu64, kti_read_at(q, data, size));
}

static void compute(struct kti_query *q, struct kti_sysctl *sysctl)
{
	struct kti_target *target = kti_target_of(q);
	struct kti_error *err =
		target->control ? kti_kt_ask_sysctl(target, sysctl->name, q->arena, &sysctl->value)
				: NULL;

	if (!target->control || kti_error_is(err, KTI_ENOTFOUND))
		sysctl->reason = "a handler computes it";
	else if (err)
		sysctl->reason = kti_arena_format(q->arena, "%s", err->message);
	kti_error_free(err);
}

static void add_leaf(struct kti_query *q, struct walk *walk, struct kti_object node,
		     struct kti_sysctl sysctl)
{
	uint64_t description = kti_read(q, node, "description");

	sysctl.writable = kti_read(q, node, "flags") & KT_SYSCTL_WRITABLE;
	if (kti_read(q, node, "get"))
		compute(q, &sysctl);
	else if (node.address == walk->being_written)
		sysctl.reason = "it was being changed";
	else
		sysctl.value = stored_value(q, node);
	if (q->error) {
		sysctl.value = NULL;
		sysctl.reason = kti_arena_format(q->arena, "%s", q->error->message);
	}
	if (description)
		sysctl.description = kti_read_string(q, description, MAX_DESCRIPTION);
	if (!kti_survive(q, "%s", sysctl.name))
		sysctl.description = NULL;
	*KTI_PUSH(q->arena, walk->found) = sysctl;
}

/* A broken link costs the siblings after it, and no more. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void add_children(struct kti_query *q, struct walk *walk, struct kti_object parent,
			 struct kti_sysctl above, int depth)
{
	const char *dot = depth ? "." : "";

	if (depth > MAX_DEPTH)
		kti_raise(q, KTI_ECORRUPT, "they nest too deep");
	for (struct kti_object node = kti_kt_next(q, parent, "children", &walk->seen); node.address;
	     node = kti_kt_next(q, node, "next", &walk->seen)) {
		const char *name =
			kti_read_string(q, kti_read(q, node, "name"), KT_SYSCTL_NAME_MAX);
		struct kti_sysctl sysctl = {
			.name = kti_arena_format(q->arena, "%s%s%s", above.name, dot, name),
			.number = kti_arena_format(q->arena, "%s%s%" PRIu64, above.number, dot,
						   kti_read(q, node, "number")),
		};
		bool is_branch = kti_read(q, node, "type") == KT_SYSCTL_BRANCH;

		if (q->error)
			break;
		if (is_branch)
			add_children(q, walk, node, sysctl, depth + 1);
		else
			add_leaf(q, walk, node, sysctl);
	}
	kti_survive(q, "the sysctls%s%s", depth ? " under " : "", above.name);
}

static void list_sysctls(struct kti_query *q, const struct kti_sysctl_scope *scope,
			 kti_sysctls *sysctls)
{
	struct kti_object tree;

	(void)scope;
	if (!kti_kt_facility(q, "kt_sysctl_tree", &tree))
		return;

	struct walk walk = { .found = sysctls, .being_written = kti_read(q, tree, "writing") };

	add_children(q, &walk, kti_member(q, tree, "root"),
		     (struct kti_sysctl){ .name = "", .number = "" }, 0);
	kti_map_free(&walk.seen);
}

const struct kti_subject kti_kt_sysctl = { .sysctls = list_sysctls };
