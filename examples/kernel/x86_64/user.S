/* The user programs' run-time library. */
#include "asm.inc"
#include "x86.h"

	.text
function user_entry
	.cfi_undefined rip
	call *%rdi
	ud2
end user_entry

function user_syscall
	push %rbp
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset rbp, 0
	mov %rsp, %rbp
	int $VECTOR_SYSCALL
	pop %rbp
	.cfi_adjust_cfa_offset -8
	.cfi_restore rbp
	ret
end user_syscall

function user_set_float
	movq %rdi, %xmm1
	ret
end user_set_float
