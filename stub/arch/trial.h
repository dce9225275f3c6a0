/* Code for the self-test to trap in and to patch: each architecture's trial.c. */
#ifndef KT_STUB_ARCH_TRIAL_H
#define KT_STUB_ARCH_TRIAL_H

#include "stub/arch/arch.h"

/* The general registers that a kernel's trap handler has no right to change or to count on. */
extern const uint64_t kt_trial_regs;

/* Note the stack pointer in *regs, point the frame pointer there, and load kt_trial_regs from it.
 * Then run the instructions below, and store those registers again. */
KT_ASM_ABI void kt_trial_run(struct kt_regs *regs);

extern const char kt_trial_first[], /* a breakpoint, and then one that zeroes a register */
	kt_trial_resume[],          /* a nop */
	kt_trial_stepped[],         /* a nop */
	kt_trial_last[];            /* a breakpoint */

/* These return 1 and 2, and differ only in their first KT_TRIAL_PATCH bytes, which are aligned. */
#define KT_TRIAL_PATCH 4
uint8_t kt_trial_one(void);
uint8_t kt_trial_two(void);

/* clang-format off */
#define KT_ASM_LABEL(name) ".globl " #name "\n" #name ":\n"

#define KT_ASM_TRIAL(breakpoint, zero) \
	KT_ASM_LABEL(kt_trial_first) breakpoint "\n" zero "\n" \
	KT_ASM_LABEL(kt_trial_resume) "nop\n" \
	KT_ASM_LABEL(kt_trial_stepped) "nop\n" \
	KT_ASM_LABEL(kt_trial_last) breakpoint "\n"

#define KT_ASM_ANSWER(name, code) ".balign 4\n" KT_ASM_FUNCTION(name) code "; ret\n" KT_ASM_END(name)
/* clang-format on */

#endif
