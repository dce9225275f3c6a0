/* The parts of the adapter that read libkt's sanitizers. */
#ifndef KTI_KT_SANITIZE_H
#define KTI_KT_SANITIZE_H

#include "inspect/model/explorer.h"
#include "inspect/os/kt/kt.h"

/* threads.c: name the frames that a record lists for a thread. */
void kti_kt_listed_stack(struct kti_kt *kt, const struct kti_record *record,
			 const struct kti_record_thread *thread, struct kti_arena *arena,
			 struct kti_stack *stack);

/* findings.c: the record's causes are the panics from `first` on. Give each the report that it is
 * about, and put that boot's other reports before them. */
void kti_kt_add_findings(struct kti_query *q, const struct kti_kt_record *from, size_t first,
			 kti_panics *panics);

/* tags.c: if the kernel's pointers have tags, make its memory ignore them as its CPUs do. */
void kti_kt_ignore_tags(struct kti_kt *kt);
uint64_t kti_kt_untag(struct kti_target *target, uint64_t pointer);

/* shadow.c: add what the address sanitizer knows of a pointer. */
void kti_kt_ask_shadow(struct kti_query *q, uint64_t pointer, kti_facts *facts);

#endif
