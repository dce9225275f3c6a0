#include "stub/arch/x86/cpu.h"

void kt_arch_abandon_on_return(struct kt_regs *regs, uintptr_t mark)
{
	regs->rip = (uintptr_t)kt_arch_abandon;
	regs->rdi = mark;
	regs->rflags &= ~KT_X86_TRAP_FLAG;
}

_Static_assert(KT_ARCH_SLOT(rbx) == 3 && KT_ARCH_SLOT(rbp) == 6 && KT_ARCH_SLOT(rsp) == 7 &&
		       KT_ARCH_SLOT(r12) == 12 && KT_ARCH_SLOT(rip) == 16,
	       "kt_arch_capture stores by slot");

/* clang-format off */
__asm__(".pushsection .text\n"

	KT_ASM_FUNCTION(kt_arch_capture)
	"	mov %rbx, 3*8(%rdi)\n"
	"	mov %rbp, 6*8(%rdi)\n"
	"	lea 8(%rsp), %rax\n"
	"	mov %rax, 7*8(%rdi)\n"
	"	mov %r12, 12*8(%rdi)\n"
	"	mov %r13, 13*8(%rdi)\n"
	"	mov %r14, 14*8(%rdi)\n"
	"	mov %r15, 15*8(%rdi)\n"
	"	mov (%rsp), %rax\n"
	"	mov %rax, 16*8(%rdi)\n"
	"	ret\n"
	KT_ASM_END(kt_arch_capture)

	/* The mark is the frame pointer, below which the callee-saved registers lie. */
	KT_ASM_FUNCTION(kt_arch_call)
	"	push %rbp\n"
	"	mov %rsp, %rbp\n"
	"	push %rbx; push %r12; push %r13; push %r14; push %r15\n"
	"	mov %rbp, (%rcx)\n"
	"	test %rdx, %rdx\n"
	"	cmovnz %rdx, %rsp\n"
	"	and $-16, %rsp\n"
	"	mov %rdi, %rax\n"
	"	mov %rsi, %rdi\n"
	"	call *%rax\n"
	"	mov $1, %eax\n"
	"1:	lea -5*8(%rbp), %rsp\n"
	"	pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx\n"
	"	pop %rbp\n"
	"	ret\n"
	KT_ASM_END(kt_arch_call)

	KT_ASM_FUNCTION(kt_arch_abandon)
	"	mov %rdi, %rbp\n"
	"	xor %eax, %eax\n"
	"	jmp 1b\n"
	KT_ASM_END(kt_arch_abandon)

	".popsection\n");
/* clang-format on */
