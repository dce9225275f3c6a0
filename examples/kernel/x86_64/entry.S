/* Traps, context switches and the way into user mode, with unwind information for debuggers. */
#include "asm.inc"
#include "x86.h"

/* The caller is whatever the CPU interrupted. */
.macro interrupted
	.cfi_signal_frame
	.cfi_offset rip, -5 * 8
	.cfi_offset rsp, -2 * 8
.endm

#define WORD 8
#define PUSHED (5 * 8)
#include "entry.inc"

/* Halt until VECTOR_WAKE or an NMI, with the tick held back. */
function x86_await_wake
	mov $VECTOR_TIMER / 16, %eax
	mov %rax, %cr8
	sti
.Lhalt:	hlt
	cli
	xor %eax, %eax
	mov %rax, %cr8
	ret
end x86_await_wake

/* After an NMI between the sti and the hlt, the wake-up can come before the hlt. It then skips it. */
function x86_wake
	interrupted
	.cfi_def_cfa_offset 5 * 8
	cmpq $.Lhalt, (%rsp)
	jne 1f
	incq (%rsp)
1:	movl $0, APIC_END_OF_INTERRUPT
	iretq
end x86_wake

	.text
function x86_trap_entry
	interrupted
	.cfi_def_cfa_offset 7 * 8
	save rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
	mov %rsp, %rdi
	/* A frame record, so that a walk by frame pointers finds the interrupted function. It must
	 * not lead to a user's frames. */
	push 17 * 8(%rsp)
	.cfi_adjust_cfa_offset 8
	push %rbp
	.cfi_adjust_cfa_offset 8
	mov %rsp, %rbp
	testb $3, 20 * 8(%rsp)
	jz 1f
	movq $0, (%rsp)
	movq $0, 8(%rsp)
1:	push $0 /* A user may have set DF, or AC, which suspends SMAP. */
	.cfi_adjust_cfa_offset 8
	popfq
	.cfi_adjust_cfa_offset -8
	call x86_trap
	add $16, %rsp
	.cfi_adjust_cfa_offset -16
	restore r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax
	add $16, %rsp
	.cfi_adjust_cfa_offset -16
	iretq
end x86_trap_entry

function x86_switch
	save rbp, rbx, r12, r13, r14, r15
	mov %rsp, (%rdi)
	mov %rsi, %rsp
	mov %rcx, (%rdx)
	restore r15, r14, r13, r12, rbx, rbp
	ret
end x86_switch

/* A new thread's first x86_switch returns here, with its function in %rbx. */
function x86_thread_entry
	.cfi_undefined rip
	call *%rbx
	ud2
end x86_thread_entry

function board_enter_user
	push $USER_DATA
	push %rsi
	push $0x202 /* interrupts on */
	push $USER_CODE
	push $user_entry
	.cfi_adjust_cfa_offset 5 * 8
	xor %ebp, %ebp
	iretq
end board_enter_user
