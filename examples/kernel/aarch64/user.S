/* The user programs' run-time library. */
#include "asm.inc"

	.text
function user_entry
	.cfi_undefined x30
	blr x0
	udf 0
end user_entry

function user_syscall
	stp x29, x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x29, -16
	.cfi_offset x30, -8
	mov x29, sp
	svc 0
	ldp x29, x30, [sp], 16
	.cfi_def_cfa_offset 0
	.cfi_restore x29
	.cfi_restore x30
	ret
end user_syscall

	.arch armv8-a+fp
function user_set_float
	fmov d1, x0
	ret
end user_set_float
