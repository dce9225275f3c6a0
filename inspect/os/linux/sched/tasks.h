/* Iterators over struct task_struct. */
#ifndef KTI_LINUX_TASKS_H
#define KTI_LINUX_TASKS_H

#include "inspect/os/linux/linux.h"

/* In a task's flags. It is a macro, and has never changed. */
#define KTI_PF_KTHREAD 0x00200000

/* Every task once: the CPUs' idle tasks, each process's leader and then its other threads, and last
 * any task that is running but on no list. */
struct kti_iterator *kti_linux_tasks(struct kti_query *q);
/* Each process's leader. The idle tasks are not among them. */
struct kti_iterator *kti_linux_processes(struct kti_query *q);
/* The threads of a task's process, with the task itself. */
struct kti_iterator *kti_linux_thread_group(struct kti_query *q, struct kti_object task);

struct kti_object kti_linux_task_of(struct kti_query *q, const struct kti_thread *thread);
struct kti_object kti_linux_pid_namespace(struct kti_query *q, struct kti_object task);
uint64_t kti_linux_stack_size(struct kti_query *q);
/* Whether a CPU has the task: from before it is switched in until after it is switched out. */
bool kti_linux_claims_cpu(struct kti_query *q, struct kti_object task);

#endif
