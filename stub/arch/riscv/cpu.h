#ifndef KT_STUB_ARCH_RISCV_CPU_H
#define KT_STUB_ARCH_RISCV_CPU_H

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

	__asm__ volatile("csrrci %0, " KT_RISCV_MODE "status, %1"
			 : "=r"(status)
			 : "i"(KT_RISCV_INTERRUPTS)
			 : "memory");
	return status & KT_RISCV_INTERRUPTS;
}

void kt_arch_restore_interrupts(uintptr_t saved)
{
	__asm__ volatile("csrs " KT_RISCV_MODE "status, %0" : : "r"(saved) : "memory");
}

void kt_arch_abandon_on_return(struct kt_regs *regs, uintptr_t mark)
{
	regs->pc = (uintptr_t)kt_arch_abandon;
	regs->a0 = mark;
}

/* clang-format off */
#define EACH_SAVED(line) ".irp n, 2,3,4,5,6,7,8,9,10,11\n" line ".endr\n"
#define FRAME "16 * " KT_RISCV_WORD
#define EACH_IN_FRAME(move) \
	move("ra", "15", "sp") move("s0", "14", "sp") move("s1", "1", "sp") EACH_SAVED(move("s\\n", "\\n", "sp"))

__asm__(".pushsection .text\n"

	KT_ASM_FUNCTION(kt_arch_capture)
	KT_RISCV_PUT("sp", "2", "a0") KT_RISCV_PUT("ra", "32", "a0")
	KT_RISCV_PUT("s0", "8", "a0") KT_RISCV_PUT("s1", "9", "a0")
	EACH_SAVED(KT_RISCV_PUT("s\\n", "16 + \\n", "a0"))
	"	ret\n"
	KT_ASM_END(kt_arch_capture)

	/* The mark is the frame pointer, below which the callee-saved registers lie. */
	KT_ASM_FUNCTION(kt_arch_call)
	"	addi sp, sp, -" FRAME "\n"
	EACH_IN_FRAME(KT_RISCV_PUT)
	"	addi s0, sp, " FRAME "\n"
	KT_RISCV_PUT("s0", "0", "a3")
	"	beqz a2, 1f\n"
	"	mv sp, a2\n"
	"1:	mv a2, a0\n"
	"	mv a0, a1\n"
	"	jalr a2\n"
	"	li a0, 1\n"
	"2:	addi sp, s0, -" FRAME "\n"
	EACH_IN_FRAME(KT_RISCV_GET)
	"	addi sp, sp, " FRAME "\n"
	"	ret\n"
	KT_ASM_END(kt_arch_call)

	KT_ASM_FUNCTION(kt_arch_abandon)
	"	mv s0, a0\n"
	"	li a0, 0\n"
	"	j 2b\n"
	KT_ASM_END(kt_arch_abandon)

	".popsection\n");
/* clang-format on */

#endif
