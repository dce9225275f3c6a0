#include "inspect/os/linux/fs/mounts.h"

#include <limits.h>

#include "inspect/os/linux/lib/devices.h"
#include "inspect/os/linux/lib/wiped.h"

#define MAX_ERRNO 4095
#define MNT_CURSOR 0x10000000

struct kti_iterator *kti_linux_superblocks(struct kti_query *q)
{
	return kti_list(q, kti_global(q, "super_blocks", "struct list_head"), "super_block",
			"s_list");
}

struct kti_iterator *kti_linux_mounts_of(struct kti_query *q, struct kti_object superblock)
{
	struct kti_object head = kti_member(q, superblock, "s_mounts");

	return kti_has(head, "prev") ? kti_list(q, head, "mount", "mnt_instance")
				     : kti_chain(q, head, "mount", "mnt_next_for_sb");
}

struct kti_iterator *kti_linux_mounts(struct kti_query *q)
{
	return kti_nested(q, kti_linux_superblocks(q), kti_linux_mounts_of);
}

/* The kernel's own mounts have an error number in place of a namespace. */
static bool next_namespace(struct kti_query *q, struct kti_iterator *self)
{
	uint64_t top = UINT64_MAX >> (64 - q->program->arch->word_size * CHAR_BIT);

	for (struct kti_object mount; kti_next(q, self->source, &mount);) {
		self->object = kti_follow(q, mount, "mnt_ns");

		uint64_t address = self->object.address;

		if (address && address <= top - MAX_ERRNO &&
		    kti_map_add(&self->seen, NULL, address, self))
			return true;
	}
	return false;
}

struct kti_iterator *kti_linux_mount_namespaces(struct kti_query *q)
{
	return kti_iterator_new(q, sizeof(struct kti_iterator), next_namespace,
				kti_linux_mounts(q));
}

/* A reader of mountinfo keeps its place with a false mount on the list. */
static bool next_real_mount(struct kti_query *q, struct kti_iterator *self)
{
	while (kti_next(q, self->source, &self->object))
		if (kti_read(q, self->object, "mnt.mnt_flags") != MNT_CURSOR && !q->error)
			return true;
	return false;
}

struct kti_iterator *kti_linux_namespace_mounts(struct kti_query *q, struct kti_object namespace)
{
	const char *name = "the namespace's mounts";

	kti_linux_read_intact(q, namespace, "user_ns");
	if (!kti_has(namespace, "list"))
		return kti_named(kti_rbtree(q, kti_member(q, namespace, "mounts.rb_node"), "mount",
					    "mnt_node"),
				 name);
	return kti_iterator_new(
		q, sizeof(struct kti_iterator), next_real_mount,
		kti_named(kti_list(q, kti_member(q, namespace, "list"), "mount", "mnt_list"),
			  name));
}

const char *kti_linux_device_of(struct kti_query *q, struct kti_arena *arena,
				struct kti_object superblock)
{
	return kti_linux_device_text(arena, kti_linux_read_intact(q, superblock, "s_dev"));
}

const struct kti_subject kti_linux_mounts_subject = {
	.walkers = KTI_WALKERS({ .name = "superblock",
				 .summary = "file systems",
				 .yields = "super_block",
				 .brief = "s_id type=s_type->name",
				 .all = kti_linux_superblocks },
			       { .name = "mount",
				 .summary = "mounts, of every namespace and the kernel's own",
				 .yields = "mount",
				 .brief = "mnt_devname type=mnt.mnt_sb->s_type->name",
				 .all = kti_linux_mounts },
			       { .name = "mount_ns",
				 .summary = "mount namespaces",
				 .yields = "mnt_namespace",
				 .brief = "ns.inum",
				 .all = kti_linux_mount_namespaces },
			       { .name = "ns_mount",
				 .summary = "a namespace's mounts",
				 .takes = "mnt_namespace",
				 .yields = "mount",
				 .brief = "mnt_devname path=d_path(this)",
				 .from = kti_linux_namespace_mounts }),
};
