/* The vectors, for each mode's entry.S. That defines WORD, the macro `interrupted`, and PUSHED: how
 * far the frame address is above a trap's return address. */

.macro save regs:vararg
	.irp reg, \regs
	push %\reg
	.cfi_adjust_cfa_offset WORD
	.cfi_rel_offset \reg, 0
	.endr
.endm

.macro restore regs:vararg
	.irp reg, \regs
	pop %\reg
	.cfi_adjust_cfa_offset -WORD
	.cfi_restore \reg
	.endr
.endm

	.section .text.no_break, "ax"
	.balign VECTOR_STUB_SIZE
function x86_vectors
	interrupted
	.set vector, 0
	.rept VECTORS
	.cfi_def_cfa_offset PUSHED
	.if vector == VECTOR_WAKE
	jmp x86_wake
	.elseif vector == VECTOR_BREAKPOINT
	jmp kt_entry_breakpoint
	.elseif vector == VECTOR_DEBUG
	jmp kt_entry_debug
	.elseif vector == VECTOR_NMI
	jmp kt_entry_stop
	.else
	.if !((0x60227d00 >> vector) & 1) /* those for which the CPU pushes no error code */
	push $0
	.endif
	.cfi_def_cfa_offset PUSHED + WORD
	push $vector
	.cfi_def_cfa_offset PUSHED + 2 * WORD
	jmp x86_trap_entry
	.endif
	.balign VECTOR_STUB_SIZE
	.set vector, vector + 1
	.endr
end x86_vectors
