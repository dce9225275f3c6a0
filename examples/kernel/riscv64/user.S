/* The user programs' run-time library. */
#include "asm.inc"

	.text
function user_entry
	.cfi_undefined ra
	jalr a0
	unimp
end user_entry

function user_syscall
	addi sp, sp, -16
	.cfi_def_cfa_offset 16
	sd s0, 0(sp)
	sd ra, 8(sp)
	.cfi_offset s0, -16
	.cfi_offset ra, -8
	addi s0, sp, 16
	ecall
	ld s0, 0(sp)
	.cfi_restore s0
	.cfi_restore ra
	addi sp, sp, 16
	.cfi_def_cfa_offset 0
	ret
end user_syscall

function user_set_float
	fmv.d.x f1, a0
	ret
end user_set_float
