/* Arm's M profile, which runs only Thumb code. Linux's 32-bit Arm is kti_arch_arm. */
#ifndef KTI_ARCH_CORTEX_M_H
#define KTI_ARCH_CORTEX_M_H

#include "inspect/arch/code.h"
#include "inspect/arch/registry.h"

enum {
	KTI_ARM_R7 = 7,
	KTI_ARM_R12 = 12,
	KTI_ARM_SP,
	KTI_ARM_LR,
	KTI_ARM_PC,
	KTI_ARM_XPSR,
	KTI_ARM_MSP,
	KTI_ARM_PSP,
};

extern const struct kti_isa kti_thumb_isa;
extern const struct kti_stacking kti_cortex_m_stacking;

void kti_thumb_read_accesses(const char *text, struct kti_accesses *accesses);

#endif
