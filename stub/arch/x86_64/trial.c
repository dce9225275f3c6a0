#include "stub/arch/trial.h"

const uint64_t kt_trial_regs = (KT_REG(rip) - 1) & ~(KT_REG(rbp) | KT_REG(rsp));

/* clang-format off */
#define EACH_REGISTER(line) \
	".set .Lslot, 0\n" \
	".irp reg, rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15\n" \
	".if .Lslot / 2 != 3\n" line "\n.endif\n.set .Lslot, .Lslot + 1\n.endr\n"

__asm__(".pushsection .text\n"

	KT_ASM_FUNCTION(kt_trial_run)
	"	push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
	"	mov %rdi, %rbp\n"
	"	mov %rsp, 7 * 8(%rbp)\n"
	EACH_REGISTER("mov .Lslot * 8(%rbp), %\\reg")
	KT_ASM_TRIAL("int3", "xor %eax, %eax")
	EACH_REGISTER("mov %\\reg, .Lslot * 8(%rbp)")
	"	pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
	"	ret\n"
	KT_ASM_END(kt_trial_run)

	KT_ASM_ANSWER(kt_trial_one, "mov $1, %eax")
	KT_ASM_ANSWER(kt_trial_two, "mov $2, %eax")

	".popsection\n");
/* clang-format on */
