/* The few machine instructions that unwinding and coverage have to recognise. */
#ifndef KTI_ARCH_CODE_H
#define KTI_ARCH_CODE_H

#include "inspect/arch/effect.h"

/* What a prologue has done to the stack. */
struct kti_prologue {
	uint64_t size;  /* from the stack pointer up to the return address */
	uint64_t fp_at; /* how far below the return address the caller's frame pointer is, or 0 */
};

/* Each operation looks at the start of `code`, which is in the architecture's byte order. Those
 * that return a size return the instruction's length, or 0 if it is of another kind. */
struct kti_isa {
	/* *distance is from the call's first byte to its target. */
	size_t (*direct_call)(struct kti_cursor code, uint64_t *distance);
	size_t (*indirect_call)(struct kti_cursor code);
	bool (*sets_frame_pointer)(struct kti_cursor code);
	/* A nop, or a direct jump that has no condition. */
	bool (*only_passes_on)(struct kti_cursor code);

	/* The rest may be NULL. */

	/* The length of any instruction, where that varies and is easy to tell. */
	size_t (*length)(struct kti_cursor code);
	/* The mark on the target of an indirect jump. */
	size_t (*landing_pad)(struct kti_cursor code);
	/* The nop of a probe's sled, where gcc's debug information begins a function after it. */
	size_t (*sled_nop)(struct kti_cursor code);
	/* Whether the code at most clears registers and returns, itself or through a thunk. */
	bool (*only_returns)(struct kti_cursor code);
	/* False unless the code is a whole prologue, of known instructions. It tells of what it
	 * read. */
	bool (*read_prologue)(struct kti_cursor code, struct kti_prologue *prologue);

	/* The rest look at an instruction's text, as libopcodes gives it. */
	void (*read_accesses)(const char *text, struct kti_accesses *accesses);
	/* Whether the address in it is only that of a page, to which later code adds. */
	bool (*names_page)(const char *text);
	/* Whether `next` adds a constant to the page that the instruction before it names. */
	bool (*adds_to_page)(const char *page, const char *next, uint64_t *offset);

	/* These are for an architecture whose arguments can be proved without DWARF. */
	struct kti_effect (*read_effect)(const char *text);
	uint8_t argument_regs[8], argument_count;
};

struct kti_call_site {
	uint64_t start, end; /* so `end` is its return address */
};

typedef KTI_VECTOR(struct kti_call_site) kti_call_sites;

/* These three find nothing in the code of an architecture that is known only by name. */

/* Append, in order, the direct calls to `callee` in the code that lies at `address`. Other
 * instructions are not decoded: bytes that pass for a call to that very address are too rare. */
void kti_find_calls(const struct kti_arch *arch, struct kti_cursor code, uint64_t address,
		    uint64_t callee, struct kti_arena *arena, kti_call_sites *sites);

/* Whether the code, which ends at `address`, ends with a call. *callee is set if that is direct. */
bool kti_ends_with_call(const struct kti_arch *arch, struct kti_cursor code, uint64_t address,
			uint64_t *callee);

/* Whether any instruction of the code points the frame pointer into the stack. */
bool kti_sets_frame_pointer(const struct kti_arch *arch, struct kti_cursor code);

#endif
