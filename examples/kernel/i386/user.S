/* The user programs' run-time library. */
#include "asm.inc"
#include "x86.h"

	.text
function user_entry
	.cfi_undefined eip
	call *%edi
	ud2
end user_entry

function user_syscall
	push %ebp
	.cfi_adjust_cfa_offset 4
	.cfi_rel_offset ebp, 0
	mov %esp, %ebp
	mov 8(%ebp), %eax
	mov 12(%ebp), %ecx
	mov 16(%ebp), %edx
	int $VECTOR_SYSCALL
	pop %ebp
	.cfi_adjust_cfa_offset -4
	.cfi_restore ebp
	ret
end user_syscall

function user_set_float
	movq 4(%esp), %xmm1
	ret
end user_set_float
