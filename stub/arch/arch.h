/* What libkt needs from an architecture. Each has a folder here, with a file for each group. */
#ifndef KT_STUB_ARCH_H
#define KT_STUB_ARCH_H

#include "remote/target.h"
#include "stub/base/base.h"

/* It defines KT_ARCH_ELF_MACHINE, KT_ARCH_CORE_REGS, KT_ARCH_MAX_BREAKPOINT; the slots KT_ARCH_PC,
 * KT_ARCH_SP and KT_ARCH_FP; KT_ARCH_FRAME_RECORD, how far from the frame pointer the caller's
 *lies, before the return address; and these:
 *
 *	bool kt_arch_is_user_mode(const struct kt_regs *regs);
 *	bool kt_arch_local_swap(uint64_t *word, uint64_t old, uint64_t new);
 *
 * The last is a compare-and-swap that is atomic at least against this CPU's interrupts. */
#if defined(__x86_64__)
#include "stub/arch/x86_64/inline.h"
#endif

/* Portable code sees struct kt_regs as an array of words, and calls an index a slot. */
#define KT_ARCH_SLOT(name) (offsetof(struct kt_regs, name) / sizeof(uintptr_t))
#define KT_ARCH_SLOTS (sizeof(struct kt_regs) / sizeof(uintptr_t))

static inline uintptr_t *kt_reg(struct kt_regs *regs, size_t slot)
{
	return (uintptr_t *)regs + slot;
}

/* ---- cpu.c: for stopping the world */

void kt_arch_relax(void);
/* Returns what kt_arch_restore_interrupts takes. */
uintptr_t kt_arch_mask_interrupts(void);
void kt_arch_restore_interrupts(uintptr_t saved);

/* Fill in KT_REGS_SWITCHED as they will be when this call has returned. */
void kt_arch_capture(struct kt_regs *regs);

/* Call run(arg), on the given stack unless that is NULL, and return true. While it runs,
 * kt_arch_abandon(*mark) makes this call return false at once. */
bool kt_arch_call(void (*run)(void *), void *arg, void *stack_top, uintptr_t *mark);
KT_NORETURN void kt_arch_abandon(uintptr_t mark);

/* Change a trap's registers so that resuming them calls kt_arch_abandon(mark). */
void kt_arch_abandon_on_return(struct kt_regs *regs, uintptr_t mark);

/* ---- debug.c: for gdb */

/* A register's `slot` is negative if struct kt_regs lacks it. */
extern const struct kt_remote_machine kt_arch_machine;

void kt_arch_break(void);

/* Store the breakpoint instruction of gdb's `kind`, and return its size; 0 if there is none. */
size_t kt_arch_breakpoint(unsigned kind, uint8_t code[KT_ARCH_MAX_BREAKPOINT]);

/* The address of the instruction that raised a breakpoint trap. */
uintptr_t kt_arch_breakpoint_address(const struct kt_regs *regs);

/* If memory holds a breakpoint instruction at that address, the address after it; else 0. */
uintptr_t kt_arch_after_breakpoint(uintptr_t address);

/* Whether the next instruction is a system call or the like. A step over one lasts until it
 * returns, perhaps much later and on another CPU, so it only sets the trap and masks nothing. */
bool kt_arch_step_is_long(const struct kt_regs *regs);
/* Returns whether it was set before. */
bool kt_arch_set_step_trap(struct kt_regs *regs, bool on);

struct kt_arch_step {
	uintptr_t pc;
	uintptr_t saved;
	uint8_t kind;
};

/* Make the registers run one instruction, with no interrupt, and raise KT_TRAP_DEBUG. */
void kt_arch_step_begin(struct kt_regs *regs, struct kt_arch_step *step);
/* Undo what that changed, in the debug trap. */
void kt_arch_step_end(struct kt_regs *regs, const struct kt_arch_step *step);
/* Undo it and return true if these are the stepped registers, and they have yet to run. */
bool kt_arch_step_cancel(struct kt_regs *regs, const struct kt_arch_step *step);

/* ---- dump.c: for panics */

const char *kt_arch_reg_name(size_t slot);

/* Lay the registers out as in Linux's NT_PRSTATUS note. `out` starts as zeros. */
void kt_arch_core_regs(const struct kt_regs *regs, uintptr_t out[KT_ARCH_CORE_REGS]);

#endif
