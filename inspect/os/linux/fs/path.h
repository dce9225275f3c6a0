/* The paths of files, as the kernel's d_path gives them: "/var/log/syslog (deleted)", "pipe:[81]".
 * A path is the target's text, and can hold any byte but NUL. */
#ifndef KTI_LINUX_PATH_H
#define KTI_LINUX_PATH_H

#include "inspect/os/linux/linux.h"

/* The path of a struct file, path, mount, vfsmount, dentry or inode, as process 1 would see it in
 * /proc. The text is in the query's arena. For many paths, a viewer is faster.
 *
 * A dentry or an inode does not say by which mount it was reached, so one that shows it is chosen.
 * With none, the path starts at the root of its file system. An inode that has no dentry is
 * "(inode 12 of sda1)". */
const char *kti_linux_path_of(struct kti_query *q, struct kti_object object);

/* Sees paths from one root directory, and remembers where each mount is. A path outside that root
 * starts at the top of its own namespace, or of its detached tree. A zeroed viewer has no root. */
struct kti_linux_viewer {
	uint64_t root_mount, root_dentry;
	struct kti_map mounts;
	struct kti_arena arena;
};

/* The task whose root and mount namespace are the machine's own: process 1, while that has them. */
struct kti_object kti_linux_init_process(struct kti_query *q);

/* The viewer at a task's root directory. Free it with kti_linux_viewer_free. */
struct kti_linux_viewer kti_linux_viewer_of(struct kti_query *q, struct kti_object task);
/* Process 1's, or one with no root if that cannot be read. */
struct kti_linux_viewer kti_linux_init_viewer(struct kti_query *q);
void kti_linux_viewer_free(struct kti_linux_viewer *viewer);

/* As kti_linux_path_of, from the viewer's root. The text is in `arena`. */
const char *kti_linux_path(struct kti_query *q, struct kti_linux_viewer *viewer,
			   struct kti_arena *arena, struct kti_object object);

/* Where a struct mount is attached. `is_visible` says whether that is under the viewer's root. */
const char *kti_linux_mount_point(struct kti_query *q, struct kti_linux_viewer *viewer,
				  struct kti_arena *arena, struct kti_object mount,
				  bool *is_visible);
/* A dentry's path from the root of its file system. */
const char *kti_linux_dentry_path(struct kti_query *q, struct kti_arena *arena,
				  struct kti_object dentry);

/* The struct path by which the user knows a struct file. A mapping on overlayfs has the file of the
 * layer below. */
struct kti_object kti_linux_user_path(struct kti_query *q, struct kti_object file);
/* The struct mount of a struct path. */
struct kti_object kti_linux_mount_of(struct kti_query *q, struct kti_object path);
/* Whether the dentry's name has been removed from its directory. */
bool kti_linux_is_unlinked(struct kti_query *q, struct kti_object dentry);

#endif
