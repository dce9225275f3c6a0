#ifndef KTI_RISCV64_H
#define KTI_RISCV64_H

#include "inspect/arch/code.h"
#include "inspect/arch/registry.h"

/* x0 to x31 are numbered 0 to 31. */
enum kti_riscv_reg {
	KTI_RISCV_RA = 1,
	KTI_RISCV_SP,
	KTI_RISCV_S0 = 8,
	KTI_RISCV_S2 = 18,
	KTI_RISCV_PC = 32,
};

extern const struct kti_isa kti_riscv64_isa;
void kti_riscv64_read_accesses(const char *text, struct kti_accesses *accesses);

#endif
