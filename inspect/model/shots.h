/* What a kernel has stored as kcdata. */
#ifndef KTI_SHOTS_H
#define KTI_SHOTS_H

#include "inspect/format/apple/kcdata_file.h"
#include "inspect/model/target.h"

/* What is left of a user task that faulted. A negative number, or a NULL string, is not known. */
struct kti_corpse {
	struct kti_cursor bytes;
	int64_t time_ns, pid, tid;
	int cpu;
	const char *task, *name, *reason;
	struct kti_stack stack;
};

struct kti_shots {
	struct kti_cursor stackshot;           /* taken at the panic */
	KTI_VECTOR(struct kti_corpse) corpses; /* oldest first */
	uint64_t corpses_lost;
	kti_kcdata_buffers buffers; /* all of them, if the target is a file of kcdata */
};

/* Decode a corpse that libkt wrote. False if it is damaged, though *corpse then has what survives.
 */
bool kti_libkt_corpse(struct kti_program *program, struct kti_cursor rest, struct kti_arena *arena,
		      struct kti_corpse *corpse);

static inline struct kti_panic kti_corpse_as_panic(const struct kti_corpse *corpse)
{
	return (struct kti_panic){ .message = corpse->reason,
				   .time_ns = corpse->time_ns,
				   .cpu = corpse->cpu,
				   .tid = corpse->tid,
				   .name = corpse->name,
				   .stack = corpse->stack };
}

#endif
