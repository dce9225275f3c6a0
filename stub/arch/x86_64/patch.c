#include "stub/arch/x86/patch.h"

/* On the way in the stack has `from` and `link`, and on the way out `fp` lies between them. */
/* clang-format off */
#define CALL_SAVING(function) \
	"	push (%rsp)\n" KT_CFI(".cfi_def_cfa_offset 24") \
	"	mov %rbp, 8(%rsp)\n" \
	"	lea 8(%rsp), %rbp\n" KT_CFI(".cfi_def_cfa %rbp, 16; .cfi_offset %rbp, -16") \
	"	push %r11; push %r10; push %rax; push %r9; push %r8\n" \
	"	push %rcx; push %rdx; push %rsi; push %rdi\n" \
	"	mov %rsp, %rdi\n" \
	"	and $-16, %rsp\n" \
	"	call " #function "\n" \
	"	lea -10*8(%rbp), %rsp\n" \
	"	pop %rdi; pop %rsi; pop %rdx; pop %rcx\n" \
	"	pop %r8; pop %r9; pop %rax; pop %r10; pop %r11\n" \
	"	mov (%rbp), %rbp\n" KT_CFI(".cfi_def_cfa %rsp, 24; .cfi_restore %rbp")

__asm__(".pushsection .text\n"

	KT_ASM_FUNCTION(kt_arch_enter_padded)
	KT_CFI(".cfi_startproc; .cfi_def_cfa_offset 16")
	"	.rept 3; addq $4, (%rsp); .endr\n"
	KT_ASM_END(kt_arch_enter_padded)
	KT_ASM_FUNCTION(kt_arch_enter)
	CALL_SAVING(kt_function_entered)
	"	addq $2, (%rsp)\n"
	"	ret $8\n"
	KT_CFI(".cfi_endproc")
	KT_ASM_END(kt_arch_enter)

	KT_ASM_FUNCTION(kt_arch_leave)
	KT_CFI(".cfi_startproc")
	"1:	push (%rsp)\n" KT_CFI(".cfi_def_cfa_offset 16")
	CALL_SAVING(kt_function_returned)
	"	add $16, %rsp\n" KT_CFI(".cfi_def_cfa_offset 8")
	"	ret\n"
	KT_CFI(".cfi_endproc")
	KT_ASM_END(kt_arch_leave)

	KT_ASM_GATES(KT_MAX_RETURNS, "call 1b")
	".popsection\n");
/* clang-format on */
