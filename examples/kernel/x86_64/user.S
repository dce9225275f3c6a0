/* The user programs' run-time library. */
#include "x86.h"

	.cfi_sections .debug_frame
	.text

	.globl user_entry
	.type user_entry, @function
user_entry:
	.cfi_startproc
	.cfi_undefined rip
	call *%rdi
	ud2
	.cfi_endproc
	.size user_entry, . - user_entry

	.globl user_syscall
	.type user_syscall, @function
user_syscall:
	.cfi_startproc
	push %rbp
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset rbp, 0
	mov %rsp, %rbp
	int $VECTOR_SYSCALL
	pop %rbp
	.cfi_adjust_cfa_offset -8
	.cfi_restore rbp
	ret
	.cfi_endproc
	.size user_syscall, . - user_syscall
