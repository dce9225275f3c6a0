/* Locks on files: flock, POSIX and OFD locks, and leases. Each is a struct file_lock_core, or in a
 * kernel that has no such type a struct file_lock. */
#ifndef KTI_LINUX_FILE_LOCKS_H
#define KTI_LINUX_FILE_LOCKS_H

#include "inspect/os/linux/linux.h"

/* Each lock that has been granted. */
struct kti_iterator *kti_linux_file_locks(struct kti_query *q);
/* Each request that waits for a granted lock, or behind another such request. */
struct kti_iterator *kti_linux_lock_requests(struct kti_query *q, struct kti_object lock);
/* For each of these granted locks, the leader of the one process that keeps it. Its address is 0 if
 * there are several, or none. */
kti_objects kti_linux_lock_keepers(struct kti_query *q, kti_objects locks);

#endif
