#ifndef KTI_AARCH64_H
#define KTI_AARCH64_H

#include "inspect/arch/code.h"
#include "inspect/arch/mmu.h"
#include "inspect/arch/registry.h"

/* x0 to x28 are numbered 0 to 28. */
enum kti_arm64_reg {
	KTI_X19 = 19,
	KTI_X29 = 29,
	KTI_X30,
	KTI_ARM64_SP,
	KTI_ARM64_PC,
	KTI_PSTATE,
};

extern const struct kti_isa kti_aarch64_isa;
void kti_aarch64_read_accesses(const char *text, struct kti_accesses *accesses);
struct kti_effect kti_aarch64_read_effect(const char *text);

/* The kernel's half of the address space. `page_bits` is 12, 14 or 16, and `address_bits` is from
 * 36 to 52. */
struct kti_mmu kti_aarch64_mmu(unsigned page_bits, unsigned address_bits);

#endif
