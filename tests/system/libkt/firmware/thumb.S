#include "asm.inc"

	.syntax unified
	.thumb
	.text

function reset
	.cfi_undefined lr
	ldr r0, =process_stack_top
	msr psp, r0
	movs r0, #2
	msr control, r0
	isb
	bl thread_main
	.ltorg
end reset

function call_misaligned
	push {lr}
	.cfi_def_cfa_offset 4
	.cfi_offset lr, -4
	blx r0
	pop {pc}
end call_misaligned

function torture_irq
	push {lr}
	adds r4, #1
	pop {pc}
end torture_irq

/* Every way in which an instruction can choose the next, with the FPU in use and sp misaligned. */
function torture
	push {r4-r11, lr}
	.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12
	movs r\n, #\n
	.endr
	vmov s0, r7
	vmov s15, r8

	/* Each condition, under each setting of the flags */
	movs r5, #0
1:	msr apsr_nzcvq, r5
	.irp condition, eq,cc,mi,vs,hi,ge,le
	b\condition\().n 2f
	add.w r4, #1
2:
	.endr
	bls.w 2f
	nop
2:	adds r5, #0x10000000
	bne.w 1b

	movs r5, #2
1:	cmp r5, #1
	itete eq
	addeq r4, #1
	addne.w r4, #300
	moveq r6, r4
	bne.n 2f
	nop
2:	itt ne
	cmpne r5, r5
	blne leaf
	it eq
	bleq leaf
	cbz r5, 3f
	subs r5, #1
	cbnz r5, 2f
	nop
2:	b.n 1b

3:	movs r0, #1
	tbb [pc, r0]
1:	.byte 0, (2f - 1b) / 2
	udf 0
2:	tbh [pc, r0, lsl #1]
1:	.hword 0, (2f - 1b) / 2
	udf 0
2:	ldr r1, =leaf
	blx r1
	adr.w r1, 1f
	mov pc, r1
	udf 0
1:	movs r1, #2
	add pc, r1
	udf 0
	udf 0
	b.w 1f
	udf 0
1:	bl pops_short
	bl pops_long
	bl pops_one

	ldr r2, =words
	.macro to_next instruction:vararg
	adr.w r1, 9f + 1
	str r1, [r2, #8]
	\instruction
	udf 0
9:
	.endm
	add r3, r2, #12
	to_next ldr pc, [r2, #8]
	to_next ldr pc, [r3, #-4]
	to_next ldr pc, [r2, r0, lsl #3]
	to_next ldmdb r3, {r5, pc}
	to_next ldm r2, {r5, r6, pc}
	ldr.w pc, 1f
	udf 0
	.balign 4
1:	.word 2f + 1
2:	mrs r5, basepri
	movs r6, #0xe0
	msr basepri_max, r6
	mrs r6, basepri
	msr basepri, r5
	mrs r6, primask
	vmov r9, s0
	vmov r10, s15
	.globl torture_end
torture_end:

	/* QEMU's own step cannot be compared from here on. */
	movs r4, #0
	movs r5, #0
1:	adds r5, #1
	ldrex r0, [r2]
	adds r0, #7
	strex r1, r0, [r2]
	cmp r1, #0
	bne 1b
	.globl torture_stored
torture_stored:
	ldr r0, =0xe000e200
	movs r1, #1 << 5
	str r1, [r0]
	dsb
	isb
	.globl torture_interrupted
torture_interrupted:
	nop
	cpsid i
	cpsie i
	pop {r4-r11, pc}
	.ltorg
end torture

function leaf
	bx lr
end leaf

function pops_short
	push {r0, r4, lr}
	pop {r0, r4, pc}
end pops_short

function pops_long
	push {r8, lr}
	pop {r8, pc}
end pops_long

function pops_one
	push {lr}
	ldr pc, [sp], #4
end pops_one

	.bss
	.balign 4
words:	.space 12
