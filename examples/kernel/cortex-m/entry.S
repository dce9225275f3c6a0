#include "asm.inc"

	.syntax unified
	.thumb
	.fpu fpv4-sp-d16

	.section .text.boot, "ax"
	.word boot_stack_top, boot_entry
	.rept 14
	.word kt_exception_entry
	.endr

	.text
function boot_entry
	.cfi_undefined lr
	cpsid i
	bl mps2_main
	udf 0
end boot_entry

function mps2_thread_entry
	.cfi_undefined lr
	blx r4
	udf 0
end mps2_thread_entry

/* Both stacks have the same layout, so the unwind information holds across the switch. */
function mps2_switch
	push {r4-r11, lr}
	.cfi_def_cfa_offset 36
	.irp n, 4,5,6,7,8,9,10,11
	.cfi_offset \n, \n * 4 - 52
	.endr
	.cfi_offset lr, -4
	str sp, [r0]
	mov sp, r1
	str r3, [r2]
	pop {r4-r11, pc}
end mps2_switch

/* The main stack pointer stays where it is, for the task's traps. Privilege goes last. */
function board_enter_user
	.cfi_undefined lr
	msr psp, r1
	ldr r1, =user_entry
	movs r2, #3
	cpsie i
	msr control, r2
	isb
	bx r1
	.ltorg
end board_enter_user

	.section .text.no_break, "ax"
function board_float_save
	vstm r0, {d0-d15}
	vmrs r1, fpscr
	str r1, [r0, #128]
	bx lr
end board_float_save

function board_float_load
	vldm r0, {d0-d15}
	ldr r1, [r0, #128]
	vmsr fpscr, r1
	bx lr
end board_float_load

/* The quotient comes back in r0 and r1, and the remainder in r2 and r3. */
	.text
function __aeabi_uldivmod
	push {r0-r4, lr}
	.cfi_def_cfa_offset 24
	.cfi_offset lr, -4
	add r12, sp, #8
	str r12, [sp]
	bl wide_divide
	ldrd r2, r3, [sp, #8]
	add sp, #16
	.cfi_def_cfa_offset 8
	pop {r4, pc}
end __aeabi_uldivmod
