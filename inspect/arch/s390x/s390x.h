#ifndef KTI_S390X_H
#define KTI_S390X_H

#include "inspect/arch/code.h"
#include "inspect/arch/mmu.h"
#include "inspect/arch/registry.h"

/* r0 to r13 are numbered 0 to 13, and 16 to 31 are DWARF's floating-point registers. DWARF's own
 * numbers for the PSW are too large for kti_regs. */
enum kti_s390x_reg {
	KTI_S390X_R6 = 6,
	KTI_S390X_LINK = 14,
	KTI_S390X_SP,
	KTI_PSW_MASK = 32,
	KTI_PSW_ADDRESS,
};

/* Every frame begins with an area in which its callees save registers. The offsets are those of the
 * packed layout, which has a back chain: the caller's stack pointer. */
enum {
	KTI_S390X_SAVED_LINK = 136,
	KTI_S390X_SAVED_SP = 144,
	KTI_S390X_BACK_CHAIN = 152,
	KTI_S390X_SAVE_AREA = 160,
};

extern const struct kti_isa kti_s390x_isa;
size_t kti_s390x_length(struct kti_cursor code);
void kti_s390x_read_accesses(const char *text, struct kti_accesses *accesses);

/* Whether a program check with this code leaves the PSW after the instruction that caused it. The
 * CPU nullifies one whose address it cannot translate, and Linux steps back after a protection
 * exception. In a transaction, the PSW is where that resumes. */
bool kti_s390x_traps_late(uint64_t code);

/* What a function has done to the stack by the time that it reaches some instruction. */
struct kti_s390x_frame {
	bool is_chained;     /* the back chain is this function's own */
	bool has_saved_link; /* the return address is in the caller's save area, and not in r14 */
	bool has_lost_sp;    /* `size` is not known */
	uint64_t size;       /* from the stack pointer up to the caller's */
};

/* Follow the branches of a function's `code`, from its start to `offset`. False if none leads
 * there.
 */
bool kti_s390x_frame_at(struct kti_cursor code, uint64_t offset, struct kti_s390x_frame *frame);

/* The address space under a top table, whose level any of its entries tells. */
struct kti_mmu kti_s390x_mmu(uint64_t top_entry);

#endif
