/* File systems and their mounts. */
#ifndef KTI_LINUX_MOUNTS_H
#define KTI_LINUX_MOUNTS_H

#include "inspect/os/linux/linux.h"

/* Each struct super_block. */
struct kti_iterator *kti_linux_superblocks(struct kti_query *q);
/* Each struct mount, of every namespace and the kernel's own. */
struct kti_iterator *kti_linux_mounts(struct kti_query *q);
/* Each struct mount of one superblock. */
struct kti_iterator *kti_linux_mounts_of(struct kti_query *q, struct kti_object superblock);

/* Each struct mnt_namespace, even one that no task is in. */
struct kti_iterator *kti_linux_mount_namespaces(struct kti_query *q);
/* Each struct mount of a mnt_namespace, in the order of mountinfo. */
struct kti_iterator *kti_linux_namespace_mounts(struct kti_query *q, struct kti_object namespace);

/* A superblock's device number, as "8:1". */
const char *kti_linux_device_of(struct kti_query *q, struct kti_arena *arena,
				struct kti_object superblock);

#endif
