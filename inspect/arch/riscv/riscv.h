#ifndef KTI_RISCV_H
#define KTI_RISCV_H

#include "inspect/arch/code.h"
#include "inspect/arch/mmu.h"
#include "inspect/arch/registry.h"

/* x0 to x31 are numbered 0 to 31. */
enum kti_riscv_reg {
	KTI_RISCV_RA = 1,
	KTI_RISCV_SP,
	KTI_RISCV_TP = 4,
	KTI_RISCV_S0 = 8,
	KTI_RISCV_A0 = 10,
	KTI_RISCV_A7 = 17,
	KTI_RISCV_S2 = 18,
	KTI_RISCV_PC = 32,
	KTI_SSTATUS,
};

extern const struct kti_isa kti_riscv64_isa, kti_riscv32_isa;
void kti_riscv_read_accesses(const char *text, struct kti_accesses *accesses);
struct kti_effect kti_riscv64_read_effect(const char *text);
struct kti_effect kti_riscv32_read_effect(const char *text);
bool kti_riscv64_relocate(uint32_t type, uint64_t value, uint8_t *place, size_t room);

/* `address_bits` is 39, 48 or 57. */
struct kti_mmu kti_riscv64_mmu(unsigned address_bits);

#endif
