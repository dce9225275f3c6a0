/* 64-bit little-endian POWER, with the ELFv2 ABI. */
#ifndef KTI_PPC64LE_H
#define KTI_PPC64LE_H

#include "inspect/arch/code.h"
#include "inspect/arch/mmu.h"
#include "inspect/arch/registry.h"

/* r0 to r31 are numbered 0 to 31. */
enum kti_ppc_reg {
	KTI_PPC_SP = 1,
	KTI_PPC_R14 = 14,
	KTI_PPC_LR = KTI_FAR_LINK,
	KTI_PPC_PC,
	KTI_PPC_MSR,
	KTI_PPC_CTR,
	KTI_PPC_XER,
	KTI_PPC_CR,
};

#define KTI_MSR_64_BIT ((uint64_t)1 << 63)
#define KTI_MSR_USER 0x4000
#define KTI_MSR_LITTLE_ENDIAN 0x1

/* Of all that runs privileged, only RTAS has 32 bits. */
static inline bool kti_ppc64le_is_in_firmware(const struct kti_regs *regs)
{
	return kti_regs_has(regs, KTI_PPC_MSR) && regs->value[KTI_PPC_MSR] &&
	       !(regs->value[KTI_PPC_MSR] & (KTI_MSR_64_BIT | KTI_MSR_USER));
}

/* A frame begins with the address of its caller's. A function saves its return address this far
 * into its caller's frame. */
#define KTI_PPC_LINK_SLOT 16

extern const struct kti_isa kti_ppc64le_isa;
void kti_ppc64le_read_accesses(const char *text, struct kti_accesses *accesses);
struct kti_effect kti_ppc64le_read_effect(const char *text);

/* What a function has done to the stack by the time that it reaches one of its instructions. */
struct kti_ppc_frame {
	bool is_made;    /* r1 points to a frame of its own */
	bool saved_link; /* its return address is in the slot, and may no longer be in lr */
};

/* `code` is the whole function. False if no direct branches lead from its start to `offset`. */
bool kti_ppc64le_frame_at(struct kti_cursor code, uint64_t offset, struct kti_ppc_frame *frame);

/* The kernel's quadrant. `page_bits` is 12 or 16. The hash MMU reads no tree, so that form is of
 * the tree from which Linux fills the hash table. */
struct kti_mmu kti_ppc64le_mmu(unsigned page_bits, bool is_radix);

#endif
