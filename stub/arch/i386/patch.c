#include "stub/arch/x86/patch.h"

/* On the way in the stack has `from` and `link`, and on the way out `fp` lies between them. */
/* clang-format off */
#define CALL_SAVING(function) \
	"	push (%esp)\n" KT_CFI(".cfi_def_cfa_offset 12") \
	"	mov %ebp, 4(%esp)\n" \
	"	lea 4(%esp), %ebp\n" KT_CFI(".cfi_def_cfa %ebp, 8; .cfi_offset %ebp, -8") \
	"	push %ecx; push %edx; push %eax\n" \
	"	mov %esp, %eax\n" \
	"	sub $4, %esp; and $-16, %esp\n" \
	"	mov %eax, (%esp)\n" \
	"	call " #function "\n" \
	"	lea -4*4(%ebp), %esp\n" \
	"	pop %eax; pop %edx; pop %ecx\n" \
	"	mov (%ebp), %ebp\n" KT_CFI(".cfi_def_cfa %esp, 12; .cfi_restore %ebp")

__asm__(".pushsection .text\n"

	KT_ASM_FUNCTION(kt_arch_enter_padded)
	KT_CFI(".cfi_startproc; .cfi_def_cfa_offset 8")
	"	.rept 3; addl $4, (%esp); .endr\n"
	KT_ASM_END(kt_arch_enter_padded)
	KT_ASM_FUNCTION(kt_arch_enter)
	CALL_SAVING(kt_function_entered)
	"	addl $2, (%esp)\n"
	"	ret $4\n"
	KT_CFI(".cfi_endproc")
	KT_ASM_END(kt_arch_enter)

	KT_ASM_FUNCTION(kt_arch_leave)
	KT_CFI(".cfi_startproc")
	"1:	push (%esp)\n" KT_CFI(".cfi_def_cfa_offset 8")
	CALL_SAVING(kt_function_returned)
	"	add $8, %esp\n" KT_CFI(".cfi_def_cfa_offset 4")
	"	ret\n"
	KT_CFI(".cfi_endproc")
	KT_ASM_END(kt_arch_leave)

	KT_ASM_GATES(KT_MAX_RETURNS, "call 1b")
	".popsection\n");
/* clang-format on */
