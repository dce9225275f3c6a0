/* What runs on this machine, and is read without being stopped: a process, or libkt's module. */
#ifndef KTI_LOCAL_H
#define KTI_LOCAL_H

#include "inspect/live/live.h"

/* Whether that is "pid:PID" or the module's device. */
bool kti_is_local(const char *name);
KTI_CHECKED struct kti_error *kti_local_open(const char *name, struct kti_live **live);

/* The operations that are the same for all that is never stopped. */
struct kti_error *kti_local_call(struct kti_live *live, const char *service, const void *args,
				 size_t len, struct kti_arena *arena, struct kti_cursor *answer);
struct kti_error *kti_local_wait(struct kti_live *live, int ms);
struct kti_error *kti_local_release(struct kti_live *live);

/* Write to a process's memory or, at address 0, give the module an order. */
KTI_CHECKED struct kti_error *kti_local_write(struct kti_live *live, uint64_t address,
					      const void *bytes, size_t len);

/* The folder under /proc of one of the process's threads. */
const char *kti_local_folder(const struct kti_live *live);

/* The time now, by the clock of local targets' events. */
int64_t kti_local_now_ns(void);

/* Read a file of /proc, which has no size. The result is empty if it cannot be read, and a NUL
 * follows it. */
struct kti_cursor kti_local_bytes(const char *path, struct kti_arena *arena);
char *kti_local_text(struct kti_arena *arena, const char *path_format, ...) KTI_PRINTF(2, 3);

#endif
