/* Tasks as the threads that every kernel has. Each function is as kti_target_ops says. */
#ifndef KTI_LINUX_THREADS_H
#define KTI_LINUX_THREADS_H

#include "inspect/os/linux/linux.h"

void kti_linux_threads(struct kti_query *q, kti_threads *threads);
void kti_linux_count_threads(struct kti_query *q, uint64_t *count);
void kti_linux_running(struct kti_query *q, kti_threads *threads);
void kti_linux_stack(struct kti_query *q, const struct kti_thread *thread, struct kti_stack *stack);
void kti_linux_expect_stacks(struct kti_program *program, const struct kti_thread *threads,
			     size_t count);

#endif
