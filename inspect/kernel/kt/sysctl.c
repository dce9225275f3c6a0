#include <kt/abi/sysctl.h>

#include "inspect/base/map.h"
#include "inspect/kernel/kt/kt.h"

#define MAX_DESCRIPTION 1024
#define MAX_DEPTH (KT_SYSCTL_NAME_MAX / 2 + 1)

struct walk {
	struct kti_target *target;
	struct kti_program *program;
	struct kti_arena *arena;
	kti_sysctls *found;
	struct kti_map seen;
	uint64_t being_written;
};

static const char *stored_value(struct walk *walk, struct kti_object node, struct kti_error **err)
{
	uint64_t type = kti_read(node, "type", err), data = kti_read(node, "data", err),
		 size = kti_read(node, "size", err);
	struct kti_object number = kti_object_at(
		walk->program, kti_type_integer(walk->arena, "", size, type == KT_SYSCTL_SIGNED),
		data);

	if (type > KT_SYSCTL_BOOL || !size)
		kti_fail(err, kti_error(KTI_ECORRUPT, "its type is not known"));
	if (type == KT_SYSCTL_TEXT)
		return kti_read_string(walk->program, data, size - 1, walk->arena, err);
	if (type == KT_SYSCTL_SIGNED)
		return kti_arena_format(walk->arena, "%" PRId64,
					(int64_t)kti_read(number, "", err));
	return kti_arena_format(walk->arena, "%" PRIu64, kti_read(number, "", err));
}

static void compute(struct walk *walk, struct kti_sysctl *sysctl)
{
	struct kti_error *err =
		walk->target->control
			? kti_kt_ask_sysctl(walk->target, sysctl->name, walk->arena, &sysctl->value)
			: kti_error(KTI_ENOTFOUND, "a handler computes it");

	if (kti_error_is(err, KTI_ENOTFOUND))
		sysctl->reason = "a handler computes it";
	else if (err)
		sysctl->reason = kti_arena_format(walk->arena, "%s", err->message);
	kti_error_free(err);
}

static struct kti_error *add_leaf(struct walk *walk, struct kti_object node,
				  struct kti_sysctl sysctl)
{
	struct kti_error *err = NULL;
	uint64_t description = kti_read(node, "description", &err);

	sysctl.writable = kti_read(node, "flags", &err) & KT_SYSCTL_WRITABLE;
	if (kti_read(node, "get", &err))
		compute(walk, &sysctl);
	else if (node.address == walk->being_written)
		sysctl.reason = "it was being changed";
	else
		sysctl.value = stored_value(walk, node, &err);
	if (err) {
		sysctl.value = NULL;
		sysctl.reason = kti_arena_format(walk->arena, "%s", err->message);
	}
	if (description)
		sysctl.description = kti_read_string(walk->program, description, MAX_DESCRIPTION,
						     walk->arena, &err);
	if (err)
		sysctl.description = NULL;
	*KTI_PUSH(walk->arena, walk->found) = sysctl;
	return kti_error_wrap(err, "%s", sysctl.name);
}

/* A broken link costs the siblings after it, and no more. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static struct kti_error *add_children(struct walk *walk, struct kti_object parent,
				      struct kti_sysctl above, int depth)
{
	struct kti_error *err = NULL, *first = NULL;

	for (struct kti_object node = kti_follow(parent, "children", &err); node.address;
	     node = kti_follow(node, "next", &err)) {
		const char *name = kti_read_string(walk->program, kti_read(node, "name", &err),
						   KT_SYSCTL_NAME_MAX, walk->arena, &err);
		struct kti_sysctl sysctl = {
			.name = kti_arena_format(walk->arena, "%s%s%s", above.name,
						 depth ? "." : "", name),
			.number =
				kti_arena_format(walk->arena, "%s%s%" PRIu64, above.number,
						 depth ? "." : "", kti_read(node, "number", &err)),
		};
		bool is_branch = kti_read(node, "type", &err) == KT_SYSCTL_BRANCH;

		if (!err &&
		    (depth == MAX_DEPTH || !kti_map_add(&walk->seen, NULL, node.address, walk)))
			err = kti_error(KTI_ECORRUPT, "they lead back to 0x%" PRIx64, node.address);
		if (!err)
			kti_fail(&first, is_branch ? add_children(walk, node, sysctl, depth + 1)
						   : add_leaf(walk, node, sysctl));
	}
	kti_fail(&first,
		 kti_error_wrap(err, "the sysctls%s%s", depth ? " under " : "", above.name));
	return first;
}

struct kti_error *kti_kt_sysctls(struct kti_target *target, struct kti_arena *arena,
				 kti_sysctls *sysctls)
{
	struct kti_error *err = NULL;
	struct kti_object tree;

	if (!kti_kt_facility(kti_kt_of(target), "kt_sysctl_tree", &tree, &err))
		return err;

	struct walk walk = { target, &target->program,
			     arena,  sysctls,
			     { 0 },  kti_read(tree, "writing", &err) };
	struct kti_object root = kti_member(tree, "root", &err);

	if (!err)
		err = add_children(&walk, root, (struct kti_sysctl){ .name = "", .number = "" }, 0);
	kti_map_free(&walk.seen);
	return err;
}
