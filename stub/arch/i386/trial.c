#include "stub/arch/trial.h"

const uint64_t kt_trial_regs = (KT_REG(eip) - 1) & ~(KT_REG(esp) | KT_REG(ebp));

/* clang-format off */
__asm__(".pushsection .text\n"

	KT_ASM_FUNCTION(kt_trial_run)
	"	push %ebp; push %ebx; push %esi; push %edi\n"
	"	mov 20(%esp), %ebp\n"
	"	mov %esp, 16(%ebp)\n"
	"	mov (%ebp), %eax; mov 4(%ebp), %ecx; mov 8(%ebp), %edx\n"
	"	mov 12(%ebp), %ebx; mov 24(%ebp), %esi; mov 28(%ebp), %edi\n"
	KT_ASM_TRIAL("int3", "xor %eax, %eax")
	"	mov %eax, (%ebp); mov %ecx, 4(%ebp); mov %edx, 8(%ebp)\n"
	"	mov %ebx, 12(%ebp); mov %esi, 24(%ebp); mov %edi, 28(%ebp)\n"
	"	pop %edi; pop %esi; pop %ebx; pop %ebp\n"
	"	ret\n"
	KT_ASM_END(kt_trial_run)

	KT_ASM_ANSWER(kt_trial_one, "mov $1, %eax")
	KT_ASM_ANSWER(kt_trial_two, "mov $2, %eax")

	".popsection\n");
/* clang-format on */
