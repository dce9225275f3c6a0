/* What the inspector knows of each architecture. */
#ifndef KTI_ARCH_H
#define KTI_ARCH_H

#include "inspect/base/cursor.h"

#define KTI_MAX_REGS 40

/* Registers are numbered as in DWARF, and those that DWARF lacks follow. libkt does the same. */
struct kti_regs {
	uint64_t known; /* a bit for each */
	uint64_t value[KTI_MAX_REGS];
};

struct kti_arch {
	const char *name;
	size_t word_size;
	uint16_t elf_machine;
	bool big_endian;

	const char *const *reg_names;
	unsigned reg_count;
	unsigned pc, sp, fp;
	unsigned link;    /* where a call leaves its return address; 0 if that is on the stack */
	int frame_record; /* how far from the frame pointer the caller's lies, before the return
			     address */
	uint64_t callee_saved;

	/* The register in each word of NT_PRSTATUS's register set, or -1. */
	const int8_t *prstatus_regs;
	size_t prstatus_reg_count, prstatus_size;
};

/* NULL if we do not know it. */
const struct kti_arch *kti_arch_of_elf_machine(unsigned machine);

static inline bool kti_regs_has(const struct kti_regs *regs, uint64_t reg)
{
	return reg < KTI_MAX_REGS && regs->known >> reg & 1;
}

static inline void kti_regs_set(struct kti_regs *regs, unsigned reg, uint64_t value)
{
	regs->known |= (uint64_t)1 << reg;
	regs->value[reg] = value;
}

/* Decode the payload of an NT_PRSTATUS note. False if it is too short. */
bool kti_regs_from_prstatus(const struct kti_arch *arch, struct kti_cursor note,
			    struct kti_regs *regs);
struct kti_cursor kti_regs_to_prstatus(const struct kti_arch *arch, const struct kti_regs *regs,
				       uint64_t tid, struct kti_arena *arena);

/* clang-format off */
enum kti_x86_reg {
	KTI_RAX, KTI_RDX, KTI_RCX, KTI_RBX, KTI_RSI, KTI_RDI, KTI_RBP, KTI_RSP,
	KTI_R8, KTI_R9, KTI_R10, KTI_R11, KTI_R12, KTI_R13, KTI_R14, KTI_R15,
	KTI_RIP, KTI_RFLAGS, KTI_CS, KTI_SS,
};
/* clang-format on */

/* x0 to x28 are numbered 0 to 28. */
enum kti_arm64_reg {
	KTI_X19 = 19,
	KTI_X29 = 29,
	KTI_X30,
	KTI_ARM64_SP,
	KTI_ARM64_PC,
	KTI_PSTATE,
};

#endif
