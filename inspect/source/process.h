/* What Linux says of a process: in its core's notes, or under /proc while it runs. */
#ifndef KTI_PROCESS_SOURCE_H
#define KTI_PROCESS_SOURCE_H

#include "inspect/source/core.h"

struct kti_mapping {
	struct kti_span span;
	uint64_t offset;
	const char *path;
};

struct kti_task {
	int64_t tid, pid;
	struct kti_regs regs;
	const char *name, *state; /* these three are known only while it runs */
	int cpu;
};

typedef KTI_VECTOR(struct kti_task) kti_tasks;

struct kti_process {
	int64_t pid;
	const char *name, *command; /* each may be NULL */
	const char *root;           /* to put before its paths */
	uint64_t path_at;           /* the address of the path that it was started by, or 0 */
	uint64_t headers, vdso;     /* the addresses of the program's segment table, and of that */
	KTI_VECTOR(struct kti_mapping) mappings; /* of files, in order of address */
	kti_tasks tasks;                         /* in a core, the one that took the signal first */

	unsigned signal; /* that was being delivered, or 0 */
	bool has_cause;
	int code;
	uint64_t cause; /* a fault's address or, in its low half, the sender's pid */
};

bool kti_core_is_of_process(const struct kti_core *core);

/* After a failure it holds what could be read. */
KTI_CHECKED struct kti_error *kti_process_read(const struct kti_core *core, struct kti_arena *arena,
					       struct kti_process *process);

/* Append the threads of a running process or, if `pid` is 0, of all. */
void kti_list_tasks(int64_t pid, struct kti_arena *arena, kti_tasks *tasks);

#endif
