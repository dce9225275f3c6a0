/* Traps, context switches and the way into user mode, with unwind information for debuggers. */
#include "asm.inc"
#include "x86.h"

/* The caller is whatever the CPU interrupted. It pushes esp only for user mode, so the bytes are
 * DW_CFA_val_expression for esp: cfa + (*cfa - cfa) * ((cs & 3) != 0). */
.macro return_frame
	.cfi_offset eip, -3 * 4
	.cfi_escape 0x16, 4, 14, 0x12, 6, 0x14, 0x1c, 0x14, 0x38, 0x1c, 6, 0x33, 0x1a, 0x30, 0x2e, 0x1e, 0x22
.endm

.macro interrupted
	.cfi_signal_frame
	return_frame
.endm

#define WORD 4
#define PUSHED (3 * 4)
#include "entry.inc"

/* Offsets in struct trap_frame. */
#define FRAME_ESP 12
#define FRAME_EAX 28
#define FRAME_SS 32
#define FRAME_ES 36
#define FRAME_DS 40
#define FRAME_EIP 52
#define FRAME_CS 56
#define FRAME_EFLAGS 60
#define FRAME_SIZE 64

.macro pushing operand
	pushl \operand
	.cfi_adjust_cfa_offset 4
.endm

/* Halt until VECTOR_WAKE or an NMI, with the tick held back. */
function x86_await_wake
	movl $VECTOR_TIMER, APIC_TASK_PRIORITY
	sti
.Lhalt:	hlt
	cli
	movl $0, APIC_TASK_PRIORITY
	ret
end x86_await_wake

/* After an NMI between the sti and the hlt, the wake-up can come before the hlt. It then skips it. */
function x86_wake
	interrupted
	.cfi_def_cfa_offset PUSHED
	cmpl $.Lhalt, (%esp)
	jne 1f
	incl (%esp)
1:	movl $0, %ss:APIC_END_OF_INTERRUPT
	iret
end x86_wake

	.text
function x86_fault_task
	.cfi_undefined eip
	sub $FRAME_SIZE + 12, %esp
	mov %esp, %ebx
	sub $12, %esp
	push %ebx
	call x86_leave_fault_task
	mov %ebx, %esp
	jmp .Lframe_is_whole
end x86_fault_task

function x86_trap_entry
	interrupted
	.cfi_def_cfa_offset PUSHED + 2 * 4
	pushing %ds
	pushing %es
	pushing $KERNEL_DATA
	save eax, ecx, edx, ebx
	pushing $0
	save ebp, esi, edi
	lea FRAME_SIZE(%esp), %eax
	testb $3, FRAME_CS(%esp)
	jz 1f
	mov FRAME_SIZE + 4(%esp), %eax
	mov %ax, FRAME_SS(%esp)
	mov FRAME_SIZE(%esp), %eax
1:	mov %eax, FRAME_ESP(%esp)
	.cfi_offset esp, FRAME_ESP - FRAME_SIZE
	movw $0, FRAME_CS + 2(%esp)
.Lframe_is_whole:
	mov $KERNEL_DATA, %eax
	mov %eax, %ds
	mov %eax, %es
	mov %esp, %ebx
	.cfi_def_cfa_register ebx
	push $0 /* A user may have set DF, or AC, which suspends SMAP. */
	popf
	/* A frame record, so that a walk by frame pointers finds the interrupted function. It must
	 * not lead to a user's frames. */
	push FRAME_EIP(%ebx)
	push 8(%ebx)
	mov %esp, %ebp
	testb $3, FRAME_CS(%ebx)
	jz 1f
	movl $0, (%esp)
	movl $0, 4(%esp)
1:	and $-16, %esp
	sub $12, %esp
	push %ebx
	call x86_trap
	mov %ebx, %esp
	.cfi_def_cfa_register esp

	/* A return to kernel mode loads no esp, so what iret pops is copied to the stack that it
	 * resumes, just below %eax. */
	mov FRAME_DS(%esp), %ds
	mov FRAME_ES(%esp), %es
	pushing FRAME_SS(%esp)
	pushing 4+FRAME_ESP(%esp)
	mov %esp, %eax
	testb $3, 8 + FRAME_CS(%esp)
	jnz 1f
	mov (%esp), %eax
1:	pushing 8+FRAME_EFLAGS(%esp)
	pushing 12+FRAME_CS(%esp)
	pushing 16+FRAME_EIP(%esp)
	pushing 20+FRAME_EAX(%esp)
	.set at, 24
	.irp reg, edi, esi, ebp, esp, ebx, edx, ecx
	.ifnc \reg, esp
	mov at(%esp), %\reg
	.cfi_restore \reg
	.endif
	.set at, at + 4
	.endr
	save ecx
	.irp word, 0, 4, 8, 12
	mov 4 + \word(%esp), %ecx
	mov %ecx, %ss:\word - 16(%eax)
	.endr
	restore ecx
	lea -16(%eax), %esp
	.cfi_def_cfa_offset PUSHED + 4
	.cfi_rel_offset eax, 0
	return_frame
	restore eax
	iret
end x86_trap_entry

function x86_switch
	save ebp, ebx, esi, edi
	mov 20(%esp), %eax
	mov 28(%esp), %ecx
	mov 32(%esp), %edx
	mov %esp, (%eax)
	mov 24(%esp), %esp
	mov %edx, (%ecx)
	restore edi, esi, ebx, ebp
	ret
end x86_switch

/* A new thread's first x86_switch returns here, with its function in %ebx. */
function x86_thread_entry
	.cfi_undefined eip
	call *%ebx
	ud2
end x86_thread_entry

function board_enter_user
	mov 4(%esp), %edi
	mov 8(%esp), %esi
	mov $USER_DATA, %eax
	mov %eax, %ds
	mov %eax, %es
	pushing %eax
	pushing %esi
	pushing $0x202 /* interrupts on */
	pushing $USER_CODE
	pushing $user_entry
	xor %ebp, %ebp
	iret
end board_enter_user
