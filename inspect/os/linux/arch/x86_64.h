/* Shared by x86_64.c and orc.c. */
#ifndef KTI_LINUX_X86_64_H
#define KTI_LINUX_X86_64_H

#include "inspect/arch/x86_64/x86_64.h"
#include "inspect/os/linux/unwind/unwind.h"

/* Add the registers of the struct pt_regs at an address. With `only_iret`, the address is that of
 * the five which a trap pushes. */
void kti_linux_trap_regs(struct kti_query *q, uint64_t address, bool only_iret,
			 struct kti_regs *regs);
/* Step to a trap's or a call's registers, which may turn out to be the stack's end. */
void kti_linux_x86_step(struct kti_unwinder *unwinder, const struct kti_regs *caller,
			bool is_exact);

KTI_CHECKED struct kti_error *kti_linux_unwind_orc(struct kti_unwinder *unwinder);

#endif
