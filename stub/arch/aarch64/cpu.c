#include "remote/code.h"
#include "stub/arch/arch.h"

KT_STUB_CODE;

void kt_arch_relax(void)
{
	__asm__ volatile("yield" ::: "memory");
}

void kt_arch_sync_code(void)
{
	__asm__ volatile("isb" ::: "memory");
}

/* FIQs stay as they are, since a port may stop CPUs with one. */
uintptr_t kt_arch_mask_interrupts(void)
{
	uintptr_t masks;

	KT_ARM_READ(daif, masks);
	__asm__ volatile("msr daifset, #2" ::: "memory");
	return ~masks & KT_ARM_MASK_IRQ;
}

void kt_arch_restore_interrupts(uintptr_t saved)
{
	if (saved)
		__asm__ volatile("msr daifclr, #2" ::: "memory");
}

void kt_arch_abandon_on_return(struct kt_regs *regs, uintptr_t mark)
{
	regs->pc = (uintptr_t)kt_arch_abandon;
	regs->x0 = mark;
	regs->pstate |= KT_ARM_MASK_DEBUG;
	kt_arch_pc_moved(regs);
}

/* clang-format off */
__asm__(".pushsection .text\n"

	KT_ASM_FUNCTION(kt_arch_capture)
	"	stp x19, x20, [x0, 19*8]; stp x21, x22, [x0, 21*8]; stp x23, x24, [x0, 23*8]\n"
	"	stp x25, x26, [x0, 25*8]; stp x27, x28, [x0, 27*8]; str x29, [x0, 29*8]\n"
	"	mov x1, sp\n"
	"	stp x1, x30, [x0, 31*8]\n"
	"	ret\n"
	KT_ASM_END(kt_arch_capture)

	/* The mark is the frame pointer, above which the callee-saved registers lie. */
	KT_ASM_FUNCTION(kt_arch_call)
	"	stp x29, x30, [sp, -96]!\n"
	"	mov x29, sp\n"
	"	stp x19, x20, [sp, 16]; stp x21, x22, [sp, 32]; stp x23, x24, [sp, 48]\n"
	"	stp x25, x26, [sp, 64]; stp x27, x28, [sp, 80]\n"
	"	str x29, [x3]\n"
	"	cbz x2, 1f\n"
	"	mov sp, x2\n"
	"1:	mov x2, x0\n"
	"	mov x0, x1\n"
	"	blr x2\n"
	"	mov w0, 1\n"
	"2:	mov sp, x29\n"
	"	ldp x19, x20, [sp, 16]; ldp x21, x22, [sp, 32]; ldp x23, x24, [sp, 48]\n"
	"	ldp x25, x26, [sp, 64]; ldp x27, x28, [sp, 80]\n"
	"	ldp x29, x30, [sp], 96\n"
	"	ret\n"
	KT_ASM_END(kt_arch_call)

	KT_ASM_FUNCTION(kt_arch_abandon)
	"	mov x29, x0\n"
	"	mov w0, 0\n"
	"	b 2b\n"
	KT_ASM_END(kt_arch_abandon)

	".popsection\n");
/* clang-format on */
