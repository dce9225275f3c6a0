#include "remote/code.h"
#include "stub/arch/arch.h"

KT_STUB_CODE;

void kt_arch_relax(void)
{
	__asm__ volatile(".4byte 0x0100000f" ::
				 : "memory"); /* pause, which is a harmless fence elsewhere */
}

void kt_arch_sync_code(void)
{
	__asm__ volatile(".4byte 0x100f" ::: "memory"); /* fence.i, which not every -march names */
}

uintptr_t kt_arch_mask_interrupts(void)
{
	uintptr_t status;

	__asm__ volatile("csrrci %0, sstatus, 2" : "=r"(status) : : "memory");
	return status & KT_RISCV_INTERRUPTS;
}

void kt_arch_restore_interrupts(uintptr_t saved)
{
	__asm__ volatile("csrs sstatus, %0" : : "r"(saved) : "memory");
}

void kt_arch_abandon_on_return(struct kt_regs *regs, uintptr_t mark)
{
	regs->pc = (uintptr_t)kt_arch_abandon;
	regs->a0 = mark;
}

/* clang-format off */
#define EACH_SAVED(line) ".irp n, 2,3,4,5,6,7,8,9,10,11\n" line "\n.endr\n"

__asm__(".pushsection .text\n"

	KT_ASM_FUNCTION(kt_arch_capture)
	"	sd sp, 2*8(a0); sd s0, 8*8(a0); sd s1, 9*8(a0); sd ra, 32*8(a0)\n"
	EACH_SAVED("sd s\\n, (16+\\n)*8(a0)")
	"	ret\n"
	KT_ASM_END(kt_arch_capture)

	/* The mark is the frame pointer, below which the callee-saved registers lie. */
	KT_ASM_FUNCTION(kt_arch_call)
	"	addi sp, sp, -112\n"
	"	sd ra, 104(sp); sd s0, 96(sp); sd s1, 8(sp)\n"
	EACH_SAVED("sd s\\n, \\n*8(sp)")
	"	addi s0, sp, 112\n"
	"	sd s0, 0(a3)\n"
	"	beqz a2, 1f\n"
	"	mv sp, a2\n"
	"1:	mv a2, a0\n"
	"	mv a0, a1\n"
	"	jalr a2\n"
	"	li a0, 1\n"
	"2:	addi sp, s0, -112\n"
	"	ld ra, 104(sp); ld s0, 96(sp); ld s1, 8(sp)\n"
	EACH_SAVED("ld s\\n, \\n*8(sp)")
	"	addi sp, sp, 112\n"
	"	ret\n"
	KT_ASM_END(kt_arch_call)

	KT_ASM_FUNCTION(kt_arch_abandon)
	"	mv s0, a0\n"
	"	li a0, 0\n"
	"	j 2b\n"
	KT_ASM_END(kt_arch_abandon)

	".popsection\n");
/* clang-format on */
