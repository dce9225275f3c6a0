/* Shared by the files that unwind Linux's stacks. */
#ifndef KTI_LINUX_UNWIND_H
#define KTI_LINUX_UNWIND_H

#include "inspect/debug/unwind/frame_pointer.h"
#include "inspect/os/linux/linux.h"

/* What unwinding has learnt of the kernel so far. */
struct kti_linux_unwinding {
	struct kti_span text, init_text, image, entry_code;
	struct kti_span orc_addresses; /* the kernel's own ORC tables, if it has any */
	uint64_t orc_entries;
	struct kti_map orc_cache;
	KTI_VECTOR(struct kti_trampoline) trampolines;
	KTI_VECTOR(struct kti_generated) generated;
	bool lists_generated;
	struct kti_report generated_damage; /* to the lists of generated code */
};

/* QEMU often stops a CPU at an interrupt's vector. Dumps leave out the pc that was interrupted. */
#define KTI_LINUX_VECTOR_DOUBT \
	"the CPU had just taken an interrupt, and what that interrupted is missing"

/* unwind.c */

/* These two are as kti_program_ops says. */
struct kti_error *kti_linux_unwind(struct kti_unwinder *unwinder);
struct kti_error *kti_linux_recover(struct kti_unwinder *unwinder);
void kti_linux_close_unwinding(struct kti_linux *kernel);

struct kti_linux_unwinding *kti_linux_unwinding(struct kti_program *program);
/* End a stack at a frame of zeros, which is normal only in a task's first function. */
void kti_linux_end_at_zeros(struct kti_unwinder *unwinder);

/* hooks.c */

/* If the pc is a tracer's return trampoline, make it the address that the tracer saved. */
KTI_CHECKED struct kti_error *kti_linux_unhook(struct kti_unwinder *unwinder);
/* Whether `address` is such a trampoline, and stands for a return to the frame of these registers
 * rather than for the one that is `recorded` in that frame. */
bool kti_linux_is_hooked(const struct kti_unwinder *unwinder, uint64_t address, uint64_t recorded);

/* generated.c */

/* As kti_program_ops says. */
const struct kti_symbol *kti_linux_generated_code(struct kti_program *program, uint64_t address);

/* In an ftrace trampoline, the same place in the code that it was copied from. Otherwise 0. */
uint64_t kti_linux_original_code(struct kti_program *program, uint64_t address);

#endif
