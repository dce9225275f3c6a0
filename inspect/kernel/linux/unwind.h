/* Shared by the files that unwind Linux's stacks. */
#ifndef KTI_LINUX_UNWIND_H
#define KTI_LINUX_UNWIND_H

#include "inspect/debug/frame_pointer.h"
#include "inspect/kernel/linux/linux.h"

/* What has been learnt of the kernel so far. */
struct kti_linux_unwinding {
	struct kti_span text, init_text, image, entry_code;
	struct kti_span orc_addresses; /* the kernel's own ORC tables, if it has any */
	uint64_t orc_entries;
	struct kti_map orc_cache;
	KTI_VECTOR(struct kti_trampoline) trampolines;
	KTI_VECTOR(struct kti_generated) generated;
	bool lists_generated;
	struct kti_error *generated_error;
};

/* unwind.c */

struct kti_linux_unwinding *kti_linux_unwinding(struct kti_program *program);
/* End a stack at a frame of zeros, which is as it should be only in a task's first function. */
void kti_linux_end_at_zeros(struct kti_unwinder *unwinder);

/* hooks.c */

/* If the pc is a tracer's return trampoline, make it the address that the tracer saved. */
KTI_CHECKED struct kti_error *kti_linux_unhook(struct kti_unwinder *unwinder);
/* Whether `address` is such a trampoline, and stands for a return to the frame of these registers
 * rather than for the one that is `recorded` in that frame. */
bool kti_linux_is_hooked(const struct kti_unwinder *unwinder, uint64_t address, uint64_t recorded);

/* generated.c */

/* In an ftrace trampoline, the same place in the code that it was copied from. Otherwise 0. */
uint64_t kti_linux_original_code(struct kti_program *program, uint64_t address);

/* x86_64.c */

/* The registers in the struct pt_regs there; with `only_iret`, those that a trap pushes. */
KTI_CHECKED struct kti_error *kti_linux_trap_regs(struct kti_program *program, uint64_t address,
						  bool only_iret, struct kti_regs *regs);
/* Step to a trap's or a call's registers, which may turn out to be the stack's end. */
void kti_linux_x86_step(struct kti_unwinder *unwinder, const struct kti_regs *caller,
			bool is_exact);

/* orc.c */
KTI_CHECKED struct kti_error *kti_linux_unwind_orc(struct kti_unwinder *unwinder);

/* prologue.c */

/* Step out of the function at that address if its code proves where the caller is. */
KTI_CHECKED struct kti_error *kti_linux_unwind_prologue(struct kti_unwinder *unwinder,
							uint64_t function);

#endif
