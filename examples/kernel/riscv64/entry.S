/* Boot, traps, context switches and the way into user mode, with unwind information for debuggers. */
#include "asm.inc"

#define REGS (34 * 8) /* struct kt_regs */
#define PC (32 * 8)
#define SSTATUS (33 * 8)
#define FROM_3 3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31

/* struct hart */
#define SAVED_T1 0
#define SAVED_SP 8
#define KERNEL_STACK 16
#define FAULT_STACK 24
#define BOOT_STACK 32

	.section .text.boot, "ax"
function boot_entry /* Every hart starts here. a0 is its number, and the first has the device tree in a1. */
	.cfi_undefined ra
	la sp, boot_stack_top
	ld a2, riscv_starting
	beqz a2, cpu_start
	ld sp, BOOT_STACK(a2)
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
	.cfi_offset \n, \n * 8 - REGS
	.endr
.endm

/* The debugger may break here, as far as the instruction that sets sepc. */
	.section .text.trap, "ax"
function riscv_trap_entry
	interrupted
	call riscv_trap
	ld t0, 16 + PC(sp)
	csrw sepc, t0
end riscv_trap_entry

	.section .text.trap_exit, "ax"
function riscv_restore
	interrupted
	ld t0, 16 + PC(sp)
	csrw sepc, t0
	ld t0, 16 + SSTATUS(sp)
	csrw sstatus, t0
	.irp n, 1,FROM_3,2
	ld x\n, 16 + \n * 8(sp)
	.endr
	sret
end riscv_restore

.macro leave_for entry
	ld t1, SAVED_T1(t0)
	csrrw t0, sscratch, t0
	j \entry
.endm

	.section .text.no_break, "ax"
	.balign 4
function riscv_save
	interrupted
	csrrw t0, sscratch, t0
	sd t1, SAVED_T1(t0)
	sd sp, SAVED_SP(t0)
	csrr t1, sstatus
	andi t1, t1, 0x100
	bnez t1, 1f
	ld sp, KERNEL_STACK(t0)
	j 2f
1:	csrr t1, scause /* The debugger's traps from kernel mode go to libkt's entry code. */
	addi t1, t1, -3
	bnez t1, 5f
	leave_for kt_entry_breakpoint
5:	addi t1, t1, 2
	bgez t1, 6f
	slli t1, t1, 1
	bnez t1, 6f
	leave_for kt_entry_stop
6:	csrr t1, scause /* A bad store next to the stack pointer is an overflow, and needs another stack. */
	addi t1, t1, -15
	bnez t1, 2f
	csrr t1, stval
	sub t1, t1, sp
	srai t1, t1, 12
	addi t1, t1, 1
	srli t1, t1, 1
	bnez t1, 2f
	ld sp, FAULT_STACK(t0)
2:	ld t1, SAVED_T1(t0)
	csrrw t0, sscratch, t0
	addi sp, sp, -REGS - 16
	.irp n, 0,1,FROM_3
	sd x\n, 16 + \n * 8(sp)
	.endr
	csrr t0, sscratch
	ld t0, SAVED_SP(t0)
	sd t0, 16 + 2 * 8(sp)
	csrr t0, sstatus
	sd t0, 16 + SSTATUS(sp)
	csrr t0, sepc
	sd t0, 16 + PC(sp)
	/* A frame record, so that a walk by frame pointers finds the interrupted function. It must
	 * not lead to a user's frames. */
	csrr t1, sstatus
	andi t1, t1, 0x100
	bnez t1, 4f
	li s0, 0
	li t0, 0
4:	sd s0, 0(sp)
	sd t0, 8(sp)
	addi s0, sp, 16
	mv a0, s0
	csrr a1, scause
	csrr a2, stval
	li t0, 3 /* a breakpoint */
	beq a1, t0, 3f
	li t0, 1 << 63 | 1 /* the stop */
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
	li t0, 0x102 /* to user mode, and no interrupt before that */
	csrc sstatus, t0
	la t0, user_entry
	csrw sepc, t0
	mv sp, a1
	li s0, 0
	sret
end board_enter_user

#define SAVED 0,1,2,3,4,5,6,7,8,9,10,11

	.text
function virt_switch
	addi sp, sp, -112
	.cfi_def_cfa_offset 112
	.irp n, SAVED
	sd s\n, \n * 8(sp)
	.cfi_rel_offset s\n, \n * 8
	.endr
	sd ra, 104(sp)
	.cfi_rel_offset ra, 104
	sd sp, (a0)
	mv sp, a1
	sd a3, (a2)
	.irp n, SAVED
	ld s\n, \n * 8(sp)
	.cfi_restore s\n
	.endr
	ld ra, 104(sp)
	.cfi_restore ra
	addi sp, sp, 112
	.cfi_def_cfa_offset 0
	ret
end virt_switch

/* A new thread's first virt_switch returns here, with its function in s1. */
function virt_thread_entry
	.cfi_undefined ra
	jalr s1
	unimp
end virt_thread_entry
