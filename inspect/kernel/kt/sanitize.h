/* The parts of the adapter that read libkt's sanitizers and coverage. */
#ifndef KTI_KT_SANITIZE_H
#define KTI_KT_SANITIZE_H

#include "inspect/kernel/explorer.h"
#include "inspect/kernel/kt/kt.h"

/* Like kti_kt_facility, but a target that cannot tell is taken not to have it. */
static inline bool kti_kt_has(struct kti_kt *kt, const char *name, struct kti_object *variable)
{
	return kt->is_core && !kt->index.damage &&
	       kti_kt_facility(kt, name, variable, &(struct kti_error *){ NULL });
}

/* threads.c: name the frames that a record lists for a thread. */
void kti_kt_listed_stack(struct kti_kt *kt, const struct kti_record *record,
			 const struct kti_record_thread *thread, struct kti_arena *arena,
			 struct kti_stack *stack);

/* findings.c: the record's causes are the panics from `first` on. Give each the report that it is
 * about, and put that boot's other reports before them. */
KTI_CHECKED struct kti_error *kti_kt_add_findings(struct kti_kt *kt,
						  const struct kti_kt_record *from, size_t first,
						  struct kti_arena *arena, kti_panics *panics);

/* tags.c: if the kernel's pointers have tags, make its memory ignore them as its CPUs do. */
void kti_kt_ignore_tags(struct kti_kt *kt);
uint64_t kti_kt_untag(struct kti_target *target, uint64_t pointer);

/* shadow.c */
KTI_CHECKED struct kti_error *kti_kt_ask_shadow(struct kti_target *target, uint64_t pointer,
						struct kti_arena *arena, kti_facts *facts);

/* coverage.c */
struct kti_error *kti_kt_coverage(struct kti_target *target, const char *name,
				  struct kti_arena *arena, struct kti_collectors *collectors);

#endif
