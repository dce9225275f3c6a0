/* Disks and their partitions, as /sys/class/block has them. */
#ifndef KTI_LINUX_BLOCK_DEVICES_H
#define KTI_LINUX_BLOCK_DEVICES_H

#include "inspect/os/linux/linux.h"

/* Each part: a whole disk or a partition. That is a struct block_device, or in kernels that still
 * have it a struct hd_struct. */
struct kti_iterator *kti_linux_parts(struct kti_query *q);
/* A part's struct device, whose name is the part's. */
struct kti_object kti_linux_part_device(struct kti_query *q, struct kti_object part);
/* The struct gendisk that a part belongs to. */
struct kti_object kti_linux_part_disk(struct kti_query *q, struct kti_object part);
bool kti_linux_is_partition(struct kti_query *q, struct kti_object part);

/* Each struct gendisk that is registered. */
struct kti_iterator *kti_linux_disks(struct kti_query *q);
/* The struct gendisk of each block device's inode, with repeats. An open disk is among them even
 * after it has been removed. */
struct kti_iterator *kti_linux_held_disks(struct kti_query *q);

#endif
