/* Boot, traps, context switches and the way into user mode, with unwind information for debuggers. */
#include "asm.inc"
#include "mode.h"

#define REGS ((34 * WORD + 15) / 16 * 16) /* struct kt_regs, aligned */
#define PC (32 * WORD)
#define STATUS (33 * WORD)
#define FROM_3 3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31

/* struct hart */
#define SAVED_T1 0
#define SAVED_SP WORD
#define KERNEL_STACK (2 * WORD)
#define FAULT_STACK (3 * WORD)
#define BOOT_STACK (4 * WORD)

	.section .text.boot, "ax"
function boot_entry /* Every hart starts here. a0 is its number, and the first has the device tree in a1. */
	.cfi_undefined ra
#if LEVEL == 3 /* No firmware holds the other harts back, so each waits for an interrupt. */
	beqz a0, 2f
	csrwi mie, 1 << LEVEL
1:	wfi
	csrr t0, mip
	andi t0, t0, 1 << LEVEL
	beqz t0, 1b
2:	fence
#endif
	la sp, boot_stack_top
	LOAD a2, riscv_starting
	beqz a2, cpu_start
	LOAD sp, BOOT_STACK(a2)
end boot_entry

function cpu_start
	.cfi_undefined ra
	li s0, 0
	call riscv_main
	unimp
end cpu_start

/* The caller is whatever the CPU interrupted. DWARF has no pc, so that goes by the number of x0. */
.macro interrupted
	.cfi_signal_frame
	.cfi_return_column 0
	.cfi_def_cfa sp, REGS + 16
	.cfi_offset 0, PC - REGS
	.irp n, 1,2,FROM_3
	.cfi_offset \n, \n * WORD - REGS
	.endr
.endm

/* The debugger may break here, as far as the instruction that sets the trap's pc. */
	.section .text.trap, "ax"
function riscv_trap_entry
	interrupted
	call riscv_trap
	LOAD t0, 16 + PC(sp)
	csrw OWN(epc), t0
end riscv_trap_entry

	.section .text.trap_exit, "ax"
function riscv_restore
	interrupted
	LOAD t0, 16 + PC(sp)
	csrw OWN(epc), t0
	LOAD t0, 16 + STATUS(sp)
	csrw OWN(status), t0
	.irp n, 1,FROM_3,2
	LOAD x\n, 16 + \n * WORD(sp)
	.endr
	OWN(ret)
end riscv_restore

.macro leave_for entry
	LOAD t1, SAVED_T1(t0)
	csrrw t0, OWN(scratch), t0
	j \entry
.endm

	.section .text.no_break, "ax"
	.balign 4
function riscv_save
	interrupted
	csrrw t0, OWN(scratch), t0
	STORE t1, SAVED_T1(t0)
	STORE sp, SAVED_SP(t0)
	csrr t1, OWN(status)
	srli t1, t1, 8
	andi t1, t1, FROM_KERNEL >> 8
	bnez t1, 1f
	LOAD sp, KERNEL_STACK(t0)
	j 2f
1:	csrr t1, OWN(cause) /* The debugger's traps from kernel mode go to libkt's entry code. */
	addi t1, t1, -CAUSE_BREAKPOINT
	bnez t1, 5f
	leave_for kt_entry_breakpoint
5:	addi t1, t1, CAUSE_BREAKPOINT - LEVEL
	bgez t1, 6f
	slli t1, t1, 1
	bnez t1, 6f
	leave_for kt_entry_stop
6:	csrr t1, OWN(cause) /* A bad store next to the stack pointer is an overflow, and needs another stack. */
	addi t1, t1, -CAUSE_WRITE
	bnez t1, 2f
	csrr t1, OWN(tval)
	sub t1, t1, sp
	srai t1, t1, 12
	addi t1, t1, 1
	srli t1, t1, 1
	bnez t1, 2f
	LOAD sp, FAULT_STACK(t0)
2:	LOAD t1, SAVED_T1(t0)
	csrrw t0, OWN(scratch), t0
	addi sp, sp, -REGS - 16
	.irp n, 0,1,FROM_3
	STORE x\n, 16 + \n * WORD(sp)
	.endr
	csrr t0, OWN(scratch)
	LOAD t0, SAVED_SP(t0)
	STORE t0, 16 + 2 * WORD(sp)
	csrr t0, OWN(status)
	STORE t0, 16 + STATUS(sp)
	csrr t0, OWN(epc)
	STORE t0, 16 + PC(sp)
	/* A frame record, so that a walk by frame pointers finds the interrupted function. It must
	 * not lead to a user's frames. */
	csrr t1, OWN(status)
	srli t1, t1, 8
	andi t1, t1, FROM_KERNEL >> 8
	bnez t1, 4f
	li s0, 0
	li t0, 0
4:	STORE s0, 16 - 2 * WORD(sp)
	STORE t0, 16 - WORD(sp)
	addi s0, sp, 16
	mv a0, s0
	csrr a1, OWN(cause)
	csrr a2, OWN(tval)
	li t0, CAUSE_BREAKPOINT
	beq a1, t0, 3f
	li t0, 1 << (8 * WORD - 1) | LEVEL /* the stop */
	beq a1, t0, 3f
	j riscv_trap_entry
3:	call riscv_debug_trap
	j riscv_restore
end riscv_save

function board_float_save
	.irp n, 0,1,2,FROM_3
	fsd f\n, \n * 8(a0)
	.endr
	frcsr t0
	sw t0, 256(a0)
	ret
end board_float_save

function board_float_load
	.irp n, 0,1,2,FROM_3
	fld f\n, \n * 8(a0)
	.endr
	lw t0, 256(a0)
	fscsr t0
	ret
end board_float_load

function board_enter_user
	li t0, FROM_KERNEL | 1 << LEVEL /* to user mode, and no interrupt before that */
	csrc OWN(status), t0
	la t0, user_entry
	csrw OWN(epc), t0
	mv sp, a1
	li s0, 0
	OWN(ret)
end board_enter_user

#define SAVED 0,1,2,3,4,5,6,7,8,9,10,11

	.text
function virt_switch
	addi sp, sp, -14 * WORD
	.cfi_def_cfa_offset 14 * WORD
	.irp n, SAVED
	STORE s\n, \n * WORD(sp)
	.cfi_rel_offset s\n, \n * WORD
	.endr
	STORE ra, 13 * WORD(sp)
	.cfi_rel_offset ra, 13 * WORD
	STORE sp, (a0)
	mv sp, a1
	STORE a3, (a2)
	.irp n, SAVED
	LOAD s\n, \n * WORD(sp)
	.cfi_restore s\n
	.endr
	LOAD ra, 13 * WORD(sp)
	.cfi_restore ra
	addi sp, sp, 14 * WORD
	.cfi_def_cfa_offset 0
	ret
end virt_switch

/* A new thread's first virt_switch returns here, with its function in s1. */
function virt_thread_entry
	.cfi_undefined ra
	jalr s1
	unimp
end virt_thread_entry
