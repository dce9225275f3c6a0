/* What /proc says of a running process. */
#ifndef KTI_PROC_H
#define KTI_PROC_H

#include "inspect/format/process/process.h"
#include "inspect/live/live.h"

/* Whether the core is a process's, running or dead. */
bool kti_core_is_of_process(const struct kti_core *core);

void kti_process_from_proc(const struct kti_live *live, struct kti_arena *arena,
			   struct kti_process *process);

/* Append the threads of a running process or, if `pid` is 0, of all. */
void kti_list_tasks(int64_t pid, struct kti_arena *arena, kti_tasks *tasks);

#endif
