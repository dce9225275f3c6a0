/* For the boards' assembly. */
	.cfi_sections .eh_frame /* In .debug_frame, clang cannot mark a frame as a trap's. */

.macro function name
	.globl \name
	.type \name, %function
\name:
	.cfi_startproc
.endm

.macro end name
	.cfi_endproc
	.size \name, . - \name
.endm
