/* Boot, traps, context switches and the way into user mode, with unwind information for debuggers. */
#include "asm.inc"

#define REGS (34 * 8) /* struct kt_regs */
#define PC_COLUMN 32

	.section .text.boot, "ax"
function boot_entry
	.cfi_undefined x30
	ldr x0, =boot_stack_top
	mov x1, 1
	b cpu_start
end boot_entry

function arm_cpu_entry /* x0 is its stack */
	.cfi_undefined x30
	mov x1, 0
end arm_cpu_entry

function cpu_start
	.cfi_undefined x30
	/* 39 bits of address, through the first table only. A pointer may have a tag from the start. */
	ldr x2, =0x2100803519
	msr tcr_el1, x2
	/* A CPU that has BTI has PAN too, and can sign. A real kernel's key would be a secret. */
	mrs x2, id_aa64pfr1_el1
	tst x2, 15
	b.eq 1f
	ldr x2, =0x6b7420656c706d61
	msr s3_0_c2_c1_0, x2 /* APIAKey */
	msr s3_0_c2_c1_1, x2
	mrs x2, sctlr_el1
	orr x2, x2, 1 << 31 /* EnIA */
	orr x2, x2, 3 << 35 /* BT0, BT1 */
	bic x2, x2, 1 << 23 /* SPAN, so that each trap sets PAN */
	msr sctlr_el1, x2
	.inst 0xd500419f /* msr pan, 1 */
1:	isb
	mov sp, x0
	mov x0, x1
	mov x29, 0
	bl arm_main
	udf 0
end cpu_start

/* The caller is whatever the CPU interrupted. */
.macro interrupted below
	.cfi_signal_frame
	.cfi_return_column PC_COLUMN
	.cfi_def_cfa sp, REGS + \below
	.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31,32
	.cfi_offset \n, \n * 8 - REGS
	.endr
.endm

.macro each_pair op, base
	\op x2, x3, [\base, 16]; \op x4, x5, [\base, 32]; \op x6, x7, [\base, 48]; \op x8, x9, [\base, 64]
	\op x10, x11, [\base, 80]; \op x12, x13, [\base, 96]; \op x14, x15, [\base, 112]
	\op x16, x17, [\base, 128]; \op x18, x19, [\base, 144]; \op x20, x21, [\base, 160]
	\op x22, x23, [\base, 176]; \op x24, x25, [\base, 192]; \op x26, x27, [\base, 208]
	\op x28, x29, [\base, 224]
.endm

/* Each leaves the interrupted sp in sp_el0, x0 and x1 on the stack, and a syndrome in x1. */
.macro vector from_kernel, class
	.balign 128
	.if \from_kernel && \class == 0x3f
	b kt_entry_stop
	.exitm
	.endif
	.if \from_kernel
	msr tpidrro_el0, x0
	mov x0, sp
	msr sp_el0, x0
	.if !\class /* A fault next to the stack pointer is an overflow, and needs another stack. */
	mrs x0, esr_el1
	lsr w0, w0, 26
	cmp w0, 0x30
	b.hs arm_debug_vector
	cmp w0, 0x25
	mrs x0, far_el1
	sub x0, sp, x0
	add x0, x0, 4096
	lsr x0, x0, 13
	ccmp x0, 0, 0, eq
	b.ne 1f
	mrs x0, tpidr_el1
	mov sp, x0
	.endif
1:	mrs x0, tpidrro_el0
	.endif
	stp x0, x1, [sp, -REGS]!
	.if \class
	mov x1, \class << 26
	.else
	mrs x1, esr_el1
	.endif
	b arm_save
.endm

/* The debugger may break here, as far as the instruction that sets elr_el1. */
	.section .text.trap, "ax"
function arm_trap_entry
	interrupted 16
	bl arm_trap
	msr daifset, 15
	ldr x0, [sp, 16 + 32 * 8]
	msr elr_el1, x0
end arm_trap_entry

	.section .text.trap_exit, "ax"
function arm_restore
	interrupted 16
	add x0, sp, 16
	ldp x1, x2, [x0, 32 * 8]
	ldp x30, x3, [x0, 30 * 8]
	msr elr_el1, x1
	msr spsr_el1, x2
	msr sp_el0, x3
	add x4, x0, REGS
	tst x2, 15
	csel x3, x3, x4, ne
	mov sp, x3
	each_pair ldp, x0
	ldp x0, x1, [x0]
	eret
end arm_restore

	.section .text.no_break, "ax"
/* The debugger's traps from kernel mode go to libkt's entry code. w0 is the class. */
function arm_debug_vector
	.cfi_undefined x30
	cmp w0, 0x3c
	mrs x0, tpidrro_el0
	b.eq kt_entry_breakpoint
	b kt_entry_debug
end arm_debug_vector

function arm_save
	interrupted 0
	each_pair stp, sp
	mrs x3, sp_el0
	mrs x4, elr_el1
	mrs x5, spsr_el1
	mrs x2, far_el1
	stp x30, x3, [sp, 30 * 8]
	stp x4, x5, [sp, 32 * 8]
	mov x0, sp
	/* A frame record, so that a walk by frame pointers finds the interrupted function. It must
	 * not lead to a user's frames. */
	tst x5, 15
	csel x29, x29, xzr, ne
	csel x4, x4, xzr, ne
	stp x29, x4, [sp, -16]!
	.cfi_adjust_cfa_offset 16
	mov x29, sp
	lsr w3, w1, 26
	cmp w3, 0x30
	b.lo arm_trap_entry
	bl arm_debug_trap
	b arm_restore
end arm_save

	.section .text.no_break.vectors, "ax"
	.balign 2048
function arm_vectors
	.cfi_undefined x30
	.irp from_kernel, 1, 1, 0
	vector \from_kernel, 0
	vector \from_kernel, 0x02
	vector \from_kernel, 0x3f
	vector \from_kernel, 0x2f
	.endr
end arm_vectors

.macro floats op, regs
	\op q0, q1, [\regs]; \op q2, q3, [\regs, 32]; \op q4, q5, [\regs, 64]; \op q6, q7, [\regs, 96]
	\op q8, q9, [\regs, 128]; \op q10, q11, [\regs, 160]; \op q12, q13, [\regs, 192]; \op q14, q15, [\regs, 224]
	\op q16, q17, [\regs, 256]; \op q18, q19, [\regs, 288]; \op q20, q21, [\regs, 320]; \op q22, q23, [\regs, 352]
	\op q24, q25, [\regs, 384]; \op q26, q27, [\regs, 416]; \op q28, q29, [\regs, 448]; \op q30, q31, [\regs, 480]
.endm

	.arch armv8-a+fp+simd
function board_float_save
	floats stp, x0
	mrs x1, fpsr
	mrs x2, fpcr
	str w1, [x0, 512]
	str w2, [x0, 516]
	ret
end board_float_save

function board_float_load
	floats ldp, x0
	ldr w1, [x0, 512]
	ldr w2, [x0, 516]
	msr fpsr, x1
	msr fpcr, x2
	ret
end board_float_load

function board_enter_user
	msr daifset, 15
	msr sp_el0, x1
	ldr x1, =user_entry
	msr elr_el1, x1
	msr spsr_el1, xzr
	mov x29, 0
	eret
end board_enter_user

.macro context op
	\op x19, x20, [sp]; \op x21, x22, [sp, 16]; \op x23, x24, [sp, 32]; \op x25, x26, [sp, 48]
	\op x27, x28, [sp, 64]; \op x29, x4, [sp, 80]; \op x4, x30, [sp, 96]
.endm

	.text
function virt_switch
	sub sp, sp, 112
	.cfi_def_cfa_offset 112
	context stp
	.irp n, 19,20,21,22,23,24,25,26,27,28,29
	.cfi_rel_offset \n, (\n - 19) * 8
	.endr
	.cfi_rel_offset x30, 104
	mov x4, sp
	str x4, [x0]
	mov sp, x1
	str x3, [x2]
	context ldp
	add sp, sp, 112
	.cfi_def_cfa_offset 0
	.irp n, 19,20,21,22,23,24,25,26,27,28,29,30
	.cfi_restore \n
	.endr
	ret
end virt_switch

/* A new thread's first virt_switch returns here, with its function in x19. */
function virt_thread_entry
	.cfi_undefined x30
	blr x19
	udf 0
end virt_thread_entry
