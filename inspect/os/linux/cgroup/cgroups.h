/* The trees of cgroups: the unified one of version 2, and each hierarchy of version 1. */
#ifndef KTI_LINUX_CGROUPS_H
#define KTI_LINUX_CGROUPS_H

#include "inspect/os/linux/linux.h"

/* Each struct cgroup of every hierarchy that has been mounted, after its parent. The dying ones are
 * among them. */
struct kti_iterator *kti_linux_cgroups(struct kti_query *q);
/* A struct cgroup_subsys_state and all those below it, each after its parent. */
struct kti_iterator *kti_linux_css_tree(struct kti_query *q, struct kti_object top);
/* The tasks of a cgroup itself, with any that are exiting. */
struct kti_iterator *kti_linux_cgroup_tasks(struct kti_query *q, struct kti_object cgroup);

/* Whether it has been removed, and something such as a charged page still holds it. */
bool kti_linux_cgroup_is_dying(struct kti_query *q, struct kti_object cgroup);
/* From the root of its hierarchy, as /proc/PID/cgroup has it. */
const char *kti_linux_cgroup_path(struct kti_query *q, struct kti_arena *arena,
				  struct kti_object cgroup);

#endif
