#include "stub/arch/x86/cpu.h"

/* No stack can be trusted here, and a return to kernel mode does not load esp. */
extern const char kt_i386_abandon_to_eax[];

void kt_arch_abandon_on_return(struct kt_regs *regs, uintptr_t mark)
{
	regs->eip = (uintptr_t)kt_i386_abandon_to_eax;
	regs->eax = mark;
	regs->eflags &= ~KT_X86_TRAP_FLAG;
}

_Static_assert(KT_ARCH_SLOT(ebx) == 3 && KT_ARCH_SLOT(eip) == 8, "kt_arch_capture stores by slot");

/* clang-format off */
__asm__(".pushsection .text\n"

	KT_ASM_FUNCTION(kt_arch_capture)
	"	mov 4(%esp), %eax\n"
	"	mov %ebx, 3*4(%eax)\n"
	"	lea 4(%esp), %ecx\n"
	"	mov %ecx, 4*4(%eax)\n"
	"	mov %ebp, 5*4(%eax)\n"
	"	mov %esi, 6*4(%eax)\n"
	"	mov %edi, 7*4(%eax)\n"
	"	mov (%esp), %ecx\n"
	"	mov %ecx, 8*4(%eax)\n"
	"	ret\n"
	KT_ASM_END(kt_arch_capture)

	/* The mark is the frame pointer, below which the callee-saved registers lie. */
	KT_ASM_FUNCTION(kt_arch_call)
	"	push %ebp\n"
	"	mov %esp, %ebp\n"
	"	push %ebx; push %esi; push %edi\n"
	"	mov 20(%ebp), %eax\n"
	"	mov %ebp, (%eax)\n"
	"	mov 16(%ebp), %eax\n"
	"	test %eax, %eax\n"
	"	jz 1f\n"
	"	mov %eax, %esp\n"
	"1:	and $-16, %esp\n"
	"	sub $12, %esp\n"
	"	mov 12(%ebp), %eax\n"
	"	push %eax\n"
	"	call *8(%ebp)\n"
	"	mov $1, %eax\n"
	"2:	lea -3*4(%ebp), %esp\n"
	"	pop %edi; pop %esi; pop %ebx\n"
	"	pop %ebp\n"
	"	ret\n"
	KT_ASM_END(kt_arch_call)

	KT_ASM_FUNCTION(kt_arch_abandon)
	"	mov 4(%esp), %eax\n"
	"kt_i386_abandon_to_eax:\n"
	"	mov %eax, %ebp\n"
	"	xor %eax, %eax\n"
	"	jmp 2b\n"
	KT_ASM_END(kt_arch_abandon)

	".popsection\n");
/* clang-format on */
