/* Memory as one thread sees it: the kernel's, and below that its own process's. */
#ifndef KTI_COMMAND_SPACE_H
#define KTI_COMMAND_SPACE_H

#include "inspect/command/command.h"
#include "inspect/model/userland.h"

#define KTI_THREAD_OPTION                                                                    \
	{                                                                                    \
		"thread", KTI_TAKES_TEXT("THREAD"),                                          \
			.help = "whose user memory to read; by default the current thread's" \
	}

/* As kti_take_expr, for a command that has KTI_THREAD_OPTION. This sets expr->memory, which reads a
 * user address in that thread's process. Unless the user named the thread, a note says whose. */
KTI_CHECKED struct kti_error *kti_take_thread_expr(struct kti_call *call, struct kti_expr *expr);

/* The user half of such an expression's memory, in which to look up `address`. Fails if the thread
 * has none. */
KTI_CHECKED struct kti_error *kti_user_space_of(const struct kti_expr *expr, uint64_t address,
						struct kti_user_space **space);

/* Where the kernel and its processes use the same addresses, only --thread makes one a process's.
 */
bool kti_is_user_address(const struct kti_call *call, uint64_t address);

#endif
