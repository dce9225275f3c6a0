/* What Linux says of a process, and how its core's notes say it. */
#ifndef KTI_PROCESS_SOURCE_H
#define KTI_PROCESS_SOURCE_H

#include "inspect/format/core.h"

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
	uint64_t path_at;           /* the address of the path given to execve, or 0 */
	uint64_t headers, vdso;     /* the addresses of the program's segment table, and of that */
	KTI_VECTOR(struct kti_mapping) mappings; /* of files, in order of address */
	kti_tasks tasks;                         /* in a core, the one that took the signal first */

	unsigned signal; /* the signal being delivered, or 0 */
	bool has_cause;
	int code;
	uint64_t cause; /* a fault's address or, in its low half, the sender's pid */
};

bool kti_core_has_process_notes(const struct kti_core *core);

/* After a failure, *process holds what could be read. */
KTI_CHECKED struct kti_error *kti_process_from_core(const struct kti_core *core,
						    struct kti_arena *arena,
						    struct kti_process *process);

/* Take the addresses that an auxiliary vector gives. */
void kti_process_read_auxv(struct kti_cursor pairs, struct kti_process *process);

#endif
