#ifndef KTI_CALLS_H
#define KTI_CALLS_H

#include "inspect/base/arch.h"

struct kti_call_site {
	uint64_t start, end; /* so `end` is its return address */
};

typedef KTI_VECTOR(struct kti_call_site) kti_call_sites;

/* Append, in order, the direct calls to `callee` in the code that lies at `address`. It does not
 * decode other instructions: bytes that pass for a call to exactly that address are too unlikely.
 */
void kti_find_calls(const struct kti_arch *arch, struct kti_cursor code, uint64_t address,
		    uint64_t callee, struct kti_arena *arena, kti_call_sites *sites);

/* Whether the code starts with a nop, or with a direct jump that has no condition. */
bool kti_only_passes_on(const struct kti_arch *arch, struct kti_cursor code);

/* Whether the code, which ends at `address`, ends with a call. *callee is set if that is direct. */
bool kti_ends_with_call(const struct kti_arch *arch, struct kti_cursor code, uint64_t address,
			uint64_t *callee);

/* Whether any instruction of the code points the frame pointer into the stack. */
bool kti_sets_frame_pointer(const struct kti_arch *arch, struct kti_cursor code);

/* Whether the code at most clears registers before it returns, itself or by a jump to a thunk. */
bool kti_x86_only_returns(struct kti_cursor code);

#endif
