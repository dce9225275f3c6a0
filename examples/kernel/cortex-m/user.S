/* The user programs' run-time library. */
#include "asm.inc"

	.syntax unified
	.thumb
	.fpu fpv4-sp-d16

	.text
function user_entry
	.cfi_undefined lr
	blx r0
	udf 0
end user_entry

function user_syscall
	svc 0
	bx lr
end user_syscall

function user_set_float
	vmov d1, r0, r1
	bx lr
end user_set_float
