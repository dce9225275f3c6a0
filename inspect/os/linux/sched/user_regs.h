/* A thread's registers in user mode, and the system call that it is in. */
#ifndef KTI_LINUX_USER_REGS_H
#define KTI_LINUX_USER_REGS_H

#include "inspect/model/view.h"
#include "inspect/os/linux/linux.h"

/* Fails with KTI_ENOTFOUND for a thread that has no user mode or has lost its stack, and with
 * KTI_EABSENT for a running one whose registers the dump lacks. */
struct kti_linux_user_state kti_linux_user_state(struct kti_query *q,
						 const struct kti_thread *thread);

/* The kernel's name for the call, as in "newstat". Fails with KTI_ENOTFOUND if it has no table of
 * such calls. */
const char *kti_linux_call_name(struct kti_query *q, const struct kti_linux_user_state *state);

extern const struct kti_view kti_linux_syscalls_view;

#endif
