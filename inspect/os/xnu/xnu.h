/* The adapter for files in XNU's formats, kcdata and kdebug, whether XNU or libkt wrote them. */
#ifndef KTI_XNU_H
#define KTI_XNU_H

#include "inspect/format/apple/kcdata_file.h"
#include "inspect/format/apple/kdebug.h"
#include "inspect/model/shots.h"
#include "inspect/model/subject.h"
#include "inspect/os/adapter.h"
#include "inspect/os/xnu/shot.h"

struct kti_xnu {
	struct kti_target target;
	struct kti_segments no_memory;
	bool is_libkt;

	kti_kcdata_buffers buffers;
	const struct kti_kcdata *last;   /* the last of those, or NULL */
	const struct kti_xnu_shot *shot; /* the last one, or NULL */
	struct kti_cursor shot_bytes;
	KTI_VECTOR(struct kti_xnu_corpse {
		const struct kti_kcdata *root;
		struct kti_cursor bytes;
	}) corpses;

	struct kti_kdebug kdebug; /* its version is 0 if the file is no trace */
	struct kti_map names;     /* of events, by id */
	bool has_codes;
};

static inline struct kti_xnu *kti_xnu_of(struct kti_target *target)
{
	return KTI_CONTAINER(target, struct kti_xnu, target);
}

/* KTI_ECORRUPT with the file's damage, or NULL. */
KTI_CHECKED struct kti_error *kti_xnu_damage(const struct kti_target *target);

/* frames.c */
typedef KTI_VECTOR(uint64_t) kti_xnu_pcs;

kti_xnu_pcs kti_xnu_pcs_in(const struct kti_kcdata *node, const char *name,
			   struct kti_arena *arena);
/* Append a stack's frames, after those of the kernel if it is a user's. `is_exact` says that the
 * first pc is no return address. */
void kti_xnu_add_frames(struct kti_xnu *xnu, const struct kti_xnu_space *space, kti_xnu_pcs pcs,
			bool is_exact, struct kti_arena *arena, struct kti_stack *stack);
/* Whether libkt's thread was interrupted at this pc, and had not called libkt from there. */
bool kti_xnu_was_interrupted(struct kti_xnu *xnu, uint64_t pc);

/* threads.c */
void kti_xnu_threads(struct kti_query *q, kti_threads *threads);
void kti_xnu_running(struct kti_query *q, kti_threads *threads);
void kti_xnu_stack(struct kti_query *q, const struct kti_thread *thread, struct kti_stack *stack);

/* account.c */
void kti_xnu_usage(struct kti_query *q, enum kti_account_by by, kti_usages *usages);

/* corpse.c */
struct kti_corpse kti_xnu_corpse(struct kti_xnu *xnu, const struct kti_xnu_corpse *stored,
				 struct kti_arena *arena);
void kti_xnu_corpses(struct kti_query *q, struct kti_shots *shots);
void kti_xnu_panics(struct kti_query *q, kti_panics *panics);

/* trace.c */
void kti_xnu_trace(struct kti_query *q, struct kti_trace *trace);

#endif
