#include "stub/arch/trial.h"
#include "stub/arch/cortex-m/system.h"

const uint64_t kt_trial_regs = (KT_REG(pc) - 1) & ~(KT_REG(sp) | KT_REG(r7));

/* clang-format off */
#define EACH_REGISTER(op) ".irp n, 0,1,2,3,4,5,6,8,9,10,11,12,14\n" op " r\\n, [r7, #\\n * 4]\n.endr\n"
#define ANSWER(name, number) \
	".balign 4\n" THUMB_FUNCTION(name) "movs r0, #" #number "; bx lr\n" KT_ASM_END(name)

__asm__(THUMB_TEXT

	THUMB_FUNCTION(kt_trial_run)
	"	push {r3-r11, lr}\n"
	"	mov r7, r0\n"
	"	str sp, [r7, #13 * 4]\n"
	EACH_REGISTER("ldr")
	KT_ASM_TRIAL("bkpt 0", "mov r0, #0")
	EACH_REGISTER("str")
	"	pop {r3-r11, pc}\n"
	KT_ASM_END(kt_trial_run)

	ANSWER(kt_trial_one, 1)
	ANSWER(kt_trial_two, 2)

	".popsection\n");
/* clang-format on */
