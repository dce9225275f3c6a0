#include "inspect/os/linux/block/devices.h"

#include <string.h>

#include "inspect/os/linux/lib/wiped.h"

static struct kti_object container_of(struct kti_query *q, uint64_t member_address, const char *tag,
				      const char *member)
{
	return kti_struct_at(q, tag, member_address - kti_shape_of(q, tag, member).node.address);
}

/* The driver core's private part of the class. A class that is constant cannot point to it. */
static struct kti_object block_subsystem(struct kti_query *q)
{
	struct kti_object class = kti_global(q, "block_class", "struct class");

	if (kti_has(class, "p"))
		return kti_follow(q, class, "p");
	KTI_FOR(q, subsystem,
		kti_list(q, kti_member(q, kti_global(q, "class_kset", "struct kset *"), "list"),
			 "subsys_private", "subsys.kobj.entry"))
		if (kti_read(q, subsystem, "class") == class.address)
			return subsystem;
	kti_raise(q, KTI_ECORRUPT, "the class of block devices was not found");
	return class;
}

/* The source yields each struct device, or its private part. */
static bool next_part(struct kti_query *q, struct kti_iterator *self)
{
	bool is_bdev = kti_has(kti_struct_at(q, "block_device", 0), "bd_device");

	for (struct kti_object entry; kti_next(q, self->source, &entry);) {
		uint64_t device =
			kti_has(entry, "device") ? kti_read(q, entry, "device") : entry.address;

		self->object = is_bdev ? container_of(q, device, "block_device", "bd_device")
				       : container_of(q, device, "hd_struct", "__dev");
		if (!q->error)
			return true;
	}
	return false;
}

struct kti_iterator *kti_linux_parts(struct kti_query *q)
{
	const char *tag =
		kti_has(kti_struct_at(q, "device", 0), "knode_class") ? "device" : "device_private";
	struct kti_iterator *entries =
		kti_list(q, kti_member(q, block_subsystem(q), "klist_devices.k_list"), tag,
			 "knode_class.n_node");

	return kti_iterator_new(q, sizeof(*entries), next_part,
				kti_named(entries, "the list of block devices"));
}

struct kti_object kti_linux_part_device(struct kti_query *q, struct kti_object part)
{
	return kti_member(q, part, "bd_device|__dev");
}

bool kti_linux_is_partition(struct kti_query *q, struct kti_object part)
{
	return !strcmp(kti_linux_read_name(q, kti_linux_part_device(q, part), "type.name"),
		       "partition");
}

struct kti_object kti_linux_part_disk(struct kti_query *q, struct kti_object part)
{
	if (kti_has(part, "bd_disk"))
		return kti_follow(q, part, "bd_disk");

	struct kti_object device = kti_linux_part_device(q, part);

	return container_of(
		q, kti_linux_is_partition(q, part) ? kti_read(q, device, "parent") : device.address,
		"gendisk", "part0.__dev");
}

static bool next_disk(struct kti_query *q, struct kti_iterator *self)
{
	for (struct kti_object part; kti_next(q, self->source, &part);) {
		self->object = kti_linux_part_disk(q, part);
		if (!kti_linux_is_partition(q, part) && !q->error)
			return true;
	}
	return false;
}

struct kti_iterator *kti_linux_disks(struct kti_query *q)
{
	return kti_iterator_new(q, sizeof(struct kti_iterator), next_disk, kti_linux_parts(q));
}

static bool next_held_disk(struct kti_query *q, struct kti_iterator *self)
{
	for (struct kti_object inode; kti_next(q, self->source, &inode);) {
		self->object = kti_follow(q, inode, "bdev.bd_disk");
		if (self->object.address)
			return true;
	}
	return false;
}

struct kti_iterator *kti_linux_held_disks(struct kti_query *q)
{
	struct kti_object super = kti_global(q, "blockdev_superblock", "struct super_block *");
	struct kti_iterator *inodes =
		kti_list(q, kti_member(q, super, "s_inodes"), "bdev_inode", "vfs_inode.i_sb_list");

	return kti_iterator_new(q, sizeof(*inodes), next_held_disk,
				kti_named(inodes, "the inodes of block devices"));
}
