#include "stub/arch/trial.h"

/* x18 is the platform's. */
const uint64_t kt_trial_regs = (KT_REG(sp) - 1) & ~(KT_REG(x18) | KT_REG(x29));

/* clang-format off */
#define CALLEE_SAVED "19,20,21,22,23,24,25,26,27,28,30"
#define EACH_REGISTER(op) \
	".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17," CALLEE_SAVED "\n" \
	op " x\\n, [x29, \\n * 8]\n.endr\n"
#define EACH_SAVED(op) ".irp n, 29," CALLEE_SAVED "\n" op " x\\n, [sp, (\\n - 19) * 8]\n.endr\n"

__asm__(".pushsection .text\n.balign 4\n"

	KT_ASM_FUNCTION(kt_trial_run)
	"	sub sp, sp, 96\n"
	EACH_SAVED("str")
	"	mov x29, x0\n"
	"	mov x0, sp\n"
	"	str x0, [x29, 31 * 8]\n"
	EACH_REGISTER("ldr")
	KT_ASM_TRIAL("brk #0", "mov x0, 0")
	EACH_REGISTER("str")
	EACH_SAVED("ldr")
	"	add sp, sp, 96\n"
	"	ret\n"
	KT_ASM_END(kt_trial_run)

	KT_ASM_ANSWER(kt_trial_one, "mov w0, 1")
	KT_ASM_ANSWER(kt_trial_two, "mov w0, 2")

	".popsection\n");
/* clang-format on */
