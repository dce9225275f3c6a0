/* All that is read of a target to say why it died, and the findings that are drawn from that. */
#ifndef KTI_INQUEST_H
#define KTI_INQUEST_H

#include "inspect/command/command.h"
#include "inspect/logs/meaning.h"
#include "inspect/model/diagnosis.h"
#include "inspect/model/fault.h"
#include "inspect/model/waits.h"

/* A list is empty if it could not be read. */
struct kti_inquest {
	struct kti_target *target;
	struct kti_arena *arena;
	kti_threads threads;
	uint64_t unread_threads; /* how many there are, if that was too many to read; or 0 */
	kti_waits waits;
	kti_panics panics;
	kti_lines lines;
	struct kti_vitals vitals;
	const struct kti_panic *cause;             /* may be NULL */
	const struct kti_instruction *instruction; /* for kti_cause_instruction */
	bool has_decoded;
	bool has_all_threads, has_all_waits, has_all_panics;
	kti_diagnoses findings; /* the cause first */
	KTI_VECTOR(const struct kti_thread *)
	roots_told; /* the ends of the chains that they tell of */
};

/* Read the target and run every subject's checks. A part that fails is reported as damage. If
 * there are over `most_threads`, they are read only for a stall, whose cause is among them. */
void kti_hold_inquest(struct kti_call *call, uint64_t most_threads, struct kti_inquest *inquest);

/* The cause's faulting instruction, or NULL. It is decoded on first use. */
const struct kti_instruction *kti_cause_instruction(struct kti_inquest *inquest);

/* ---- Its steps, each of which appends findings */

/* Of the report that ended the kernel. */
void kti_explain_crash(struct kti_inquest *inquest);
/* Of a cause that is a bad access to memory. Returns false, and adds none, if nothing shows that.
 */
bool kti_explain_fault(struct kti_inquest *inquest, struct kti_meaning meaning);
/* Of the cycle that a wait leads to, or is likely to. */
void kti_explain_deadlock(struct kti_inquest *inquest, const struct kti_wait *wait);
/* Of other deadlocks, and of long waits. */
void kti_explain_waits(struct kti_inquest *inquest);
/* Of all else that was wrong: deadlocks, long waits, the subjects' hints and earlier reports. */
void kti_explain_state(struct kti_inquest *inquest);
/* End the cause's evidence with the kernel's own words, which say the least. */
void kti_quote_crash(struct kti_inquest *inquest);

/* ---- For those steps */

/* NULL if the thread waits for nothing, or `id` is NULL. */
const struct kti_wait *kti_wait_of_thread(const struct kti_inquest *inquest, const char *id);

/* A wait on the cycle that this one leads to if the likely holders are the real ones, or NULL. */
const struct kti_wait *kti_likely_cycle(const struct kti_inquest *inquest,
					const struct kti_wait *wait);

/* Add each link of a chain of waits as evidence, and then its root. */
void kti_tell_chain(struct kti_inquest *inquest, struct kti_diagnosis *finding,
		    const struct kti_wait *wait);
/* The same for the threads that spin on a CPU. */
void kti_tell_spinners(struct kti_inquest *inquest, struct kti_diagnosis *finding);
/* Add the longest of the waits that a hint explains as evidence, and their number. */
void kti_tell_waiters(const struct kti_inquest *inquest, struct kti_diagnosis *finding,
		      const struct kti_hint *hint);
/* Whether a finding has told of the root that this wait leads to. */
bool kti_is_told(const struct kti_inquest *inquest, const struct kti_wait *wait);
/* Add a thread's state and stack as evidence, after the words of `role`. */
void kti_tell_thread(struct kti_inquest *inquest, struct kti_diagnosis *finding, const char *role,
		     const struct kti_thread *thread);
/* Add a finding if an out-of-tree module is on the stack. `role` says what the stack did. */
void kti_suspect_module(struct kti_inquest *inquest, const struct kti_stack *stack,
			const char *role);
/* The innermost frame of such a module, or NULL. */
const struct kti_frame *kti_out_of_tree_frame(struct kti_program *program,
					      const struct kti_stack *stack);

#endif
