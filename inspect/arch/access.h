/* The memory operands of an instruction, read from the text that libopcodes gives for it. */
#ifndef KTI_ARCH_ACCESS_H
#define KTI_ARCH_ACCESS_H

#include "inspect/arch/arch.h"

#define KTI_NO_REG (-1)

/* The address is base + index * scale + displacement. */
struct kti_access {
	bool reads, writes; /* neither is set if the direction is not known */
	int base, index;    /* as in kti_regs, or KTI_NO_REG */
	unsigned scale;
	int64_t displacement;
	enum {
		KTI_WHOLE_INDEX,
		KTI_UNSIGNED_INDEX, /* only its low 32 bits count */
		KTI_SIGNED_INDEX,
	} extension;
	/* The address has a further term: a segment's base, the pc or a narrow register. */
	bool is_partial;
	bool is_narrow; /* the sum wraps at 32 bits */
};

/* A copy has two, its source first. The stack that a push or a call uses is no operand. */
struct kti_accesses {
	struct kti_access items[2];
	size_t count;
};

/* Finds none in the code of an architecture that is known only by name. */
struct kti_accesses kti_read_accesses(const struct kti_arch *arch, const char *text);

/* False if the access is partial, or needs a register that is not known. `regs` may be NULL. */
bool kti_access_address(const struct kti_access *access, const struct kti_regs *regs,
			uint64_t *address);

/* For the architectures: the register that the word at *text names, or KTI_NO_REG. Skips it. */
int kti_take_register(const struct kti_arch *arch, const char **text);

#endif
