#ifndef KT_STUB_ARCH_RISCV_TRIAL_H
#define KT_STUB_ARCH_RISCV_TRIAL_H

#include "stub/arch/trial.h"

const uint64_t kt_trial_regs =
	(KT_REG(pc) - 1) & ~(KT_REG(zero) | KT_REG(sp) | KT_REG(gp) | KT_REG(tp) | KT_REG(s0));

/* clang-format off */
#define EACH_REGISTER(move) \
	".irp n, 1,5,6,7,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" \
	move("x\\n", "\\n", "s0") ".endr\n"
#define EACH_SAVED(move) \
	".irp n, 0,1,2,3,4,5,6,7,8,9,10,11\n" move("s\\n", "\\n", "sp") ".endr\n" move("ra", "12", "sp")

__asm__(".pushsection .text\n"

	KT_ASM_FUNCTION(kt_trial_run)
	"	addi sp, sp, -112\n"
	EACH_SAVED(KT_RISCV_PUT)
	"	mv s0, a0\n"
	KT_RISCV_PUT("sp", "2", "s0")
	EACH_REGISTER(KT_RISCV_GET)
	KT_ASM_TRIAL("ebreak", "li ra, 0")
	EACH_REGISTER(KT_RISCV_PUT)
	EACH_SAVED(KT_RISCV_GET)
	"	addi sp, sp, 112\n"
	"	ret\n"
	KT_ASM_END(kt_trial_run)

	KT_ASM_ANSWER(kt_trial_one, "li a0, 1")
	KT_ASM_ANSWER(kt_trial_two, "li a0, 2")

	".popsection\n");
/* clang-format on */

#endif
