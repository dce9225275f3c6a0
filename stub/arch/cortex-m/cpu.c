#include "remote/code.h"
#include "stub/arch/cortex-m/system.h"

KT_STUB_CODE;

void kt_arch_relax(void)
{
	__asm__ volatile("" ::: "memory");
}

void kt_arch_sync_code(void)
{
	__asm__ volatile("dsb; isb" ::: "memory");
}

uintptr_t kt_arch_mask_interrupts(void)
{
	return kt_arm_mask();
}

void kt_arch_restore_interrupts(uintptr_t saved)
{
	kt_arm_unmask(saved);
}

void kt_arch_abandon_on_return(struct kt_regs *regs, uintptr_t mark)
{
	regs->pc = KT_CODE_ADDRESS(kt_arch_abandon);
	regs->r0 = mark;
	regs->xpsr = (regs->xpsr & KT_ARM_EXCEPTION_NUMBER) | KT_ARM_THUMB;
}

_Static_assert(KT_ARCH_SLOT(psp) == 18, "kt_arch_capture stores by slot");

/* clang-format off */
__asm__(THUMB_TEXT

	THUMB_FUNCTION(kt_arch_capture)
	"	add r1, r0, #4 * 4\n"
	"	stm r1, {r4-r11}\n"
	"	mov r1, sp\n"
	"	str r1, [r0, #13 * 4]\n"
	"	mrs r2, ipsr\n"
	"	cbz r2, 1f\n"
	"	mrs r1, psp\n"
	"1:	str r1, [r0, #18 * 4]\n"
	"	bic r1, lr, #1\n"
	"	str r1, [r0, #15 * 4]\n"
	"	bx lr\n"
	KT_ASM_END(kt_arch_capture)

	/* The mark points to CONTROL, the stacks' limits and the callee-saved registers. */
	THUMB_FUNCTION(kt_arch_call)
	"	push {r4-r11, lr}\n"
	"	mrs r5, control\n"
	IF_LIMITS("mrs r6, msplim; mrs r7, psplim\n")
	"	push {r5-r7}\n"
	"	mov r4, sp\n"
	"	str r4, [r3]\n"
	"	cbz r2, 1f\n"
	IF_LIMITS("movs r3, #0; msr msplim, r3; msr psplim, r3\n")
	"	mov sp, r2\n"
	"1:	mov r2, r0\n"
	"	mov r0, r1\n"
	"	blx r2\n"
	"	movs r0, #1\n"
	"2:	mov sp, r4\n"
	"	pop {r5-r7}\n"
	IF_LIMITS("msr msplim, r6; msr psplim, r7\n")
	"	pop {r4-r11, pc}\n"
	KT_ASM_END(kt_arch_call)

	/* A trap's handler runs on the main stack, and the call may have been on the other. */
	THUMB_FUNCTION(kt_arch_abandon)
	"	mov r4, r0\n"
	"	ldr r0, [r4]\n"
	"	msr control, r0\n"
	"	isb\n"
	"	movs r0, #0\n"
	"	b 2b\n"
	KT_ASM_END(kt_arch_abandon)

	".popsection\n");
/* clang-format on */
