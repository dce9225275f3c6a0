/* GNU libopcodes, which decodes one instruction at a time. It is loaded on first use. */
#ifndef KTI_OPCODES_H
#define KTI_OPCODES_H

#include "inspect/arch/arch.h"

#define KTI_LONGEST_INSTRUCTION 16

struct kti_opcodes;

struct kti_decoded {
	size_t size;
	char text[160]; /* with single spaces */
	/* The text lacks the address that a branch or a pc-relative operand refers to. */
	bool has_target;
	uint64_t target;
	size_t target_at; /* where in the text that belongs */
};

/* Fails, saying what to install, if no library here knows the architecture. */
KTI_CHECKED struct kti_error *kti_opcodes_open(const struct kti_arch *arch, struct kti_arena *arena,
					       struct kti_opcodes **opcodes);
void kti_opcodes_close(struct kti_opcodes *opcodes);

/* Decode the start of `code`, which lies at `address`. False if the instruction is cut short. */
bool kti_opcodes_decode(struct kti_opcodes *opcodes, struct kti_cursor code, uint64_t address,
			struct kti_decoded *decoded);

/* The code that comes just before the next instruction to be decoded, which may depend on it. */
void kti_opcodes_precede(struct kti_opcodes *opcodes, struct kti_cursor before);

#endif
