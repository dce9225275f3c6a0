#ifndef KTI_X86_64_H
#define KTI_X86_64_H

#include "inspect/arch/mmu.h"
#include "inspect/arch/registry.h"
#include "inspect/arch/x86/x86.h"

/* clang-format off */
enum kti_x86_reg {
	KTI_RAX, KTI_RDX, KTI_RCX, KTI_RBX, KTI_RSI, KTI_RDI, KTI_RBP, KTI_RSP,
	KTI_R8, KTI_R9, KTI_R10, KTI_R11, KTI_R12, KTI_R13, KTI_R14, KTI_R15,
	KTI_RIP, KTI_RFLAGS, KTI_CS, KTI_SS,
};
/* clang-format on */

extern const struct kti_isa kti_x86_64_isa;
struct kti_effect kti_x86_64_read_effect(const char *text);

/* `flag_bits` are address bits that an entry uses for something else, such as encryption. */
struct kti_mmu kti_x86_64_mmu(unsigned levels, uint64_t flag_bits);

/* CR3 in QEMU's note of a CPU's state. False if that CPU has paging off. */
bool kti_x86_64_qemu_cr3(struct kti_cursor note, uint64_t *cr3);

#endif
