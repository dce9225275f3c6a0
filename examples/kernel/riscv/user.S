/* The user programs' run-time library. */
#include "asm.inc"
#include "mode.h"

	.text
function user_entry
	.cfi_undefined ra
	jalr a0
	unimp
end user_entry

function user_syscall
	addi sp, sp, -16
	.cfi_def_cfa_offset 16
	STORE s0, 16 - 2 * WORD(sp)
	STORE ra, 16 - WORD(sp)
	.cfi_offset s0, -2 * WORD
	.cfi_offset ra, -WORD
	addi s0, sp, 16
	ecall
	LOAD s0, 16 - 2 * WORD(sp)
	.cfi_restore s0
	.cfi_restore ra
	addi sp, sp, 16
	.cfi_def_cfa_offset 0
	ret
end user_syscall

function user_set_float
#if WORD == 8
	fmv.d.x f1, a0
#else
	addi sp, sp, -16
	.cfi_def_cfa_offset 16
	sw a0, 0(sp)
	sw a1, 4(sp)
	fld f1, 0(sp)
	addi sp, sp, 16
	.cfi_def_cfa_offset 0
#endif
	ret
end user_set_float
