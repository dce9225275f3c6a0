/* kt_exception_entry. An exception passes through it twice:
 *
 * 1. In the handler it saves the interrupted state on the main stack. It then returns from the
 *    exception through a frame of its own making, to kt_arm_deferred with PRIMASK set.
 * 2. That calls the port and makes the interrupted frame again. Only an exception return can load
 *    all of xPSR, so it ends in an undefined instruction, and the handler returns through that
 * frame.
 *
 * Breakpoints are in memory meanwhile, so nothing here may call memcpy. */
#include "remote/code.h"
#include "stub/arch/cortex-m/system.h"
#include "stub/stop/stop.h"

KT_STUB_CODE;

#ifndef KT_EXCEPTION_STACK_SIZE
#if KT_IS_SMALL
#define KT_EXCEPTION_STACK_SIZE 608
#else
#define KT_EXCEPTION_STACK_SIZE 1024
#endif
#endif

#define BIT(number) (1U << (number))
#define FRAME_IS_BAD (BIT(MSTKERR) | BIT(MUNSTKERR) | BIT(STKERR) | BIT(UNSTKERR) | BIT(INVPC))
#define IN_FRAME                                                                        \
	(KT_REG(r0) | KT_REG(r1) | KT_REG(r2) | KT_REG(r3) | KT_REG(r12) | KT_REG(lr) | \
	 KT_REG(pc) | KT_REG(xpsr))

struct saved {
	struct kt_exception exception;
	uintptr_t exc_return, main_limit, has_own_stack;
	uintptr_t floats[FRAME_FLOAT_WORDS];
};

#define SAVED_SIZE 208
#define EXC_RETURN_AT 120
_Static_assert(sizeof(struct saved) == SAVED_SIZE && KT_ARCH_SLOT(msp) == 17 &&
		       offsetof(struct saved, exc_return) == EXC_RETURN_AT,
	       "the assembly stores by offset");

static struct {
	_Alignas(8) char bytes[KT_EXCEPTION_STACK_SIZE];
	uintptr_t is_in_use;
} own_stack __asm__("kt_arm_stack") __attribute__((used));

extern const char kt_arm_deferred[], kt_arm_resume[], kt_arm_copy_end[];
uintptr_t kt_arm_defer(struct saved *saved, volatile struct frame *deferred);
void kt_arm_handle(struct saved *saved);

static void copy_words(volatile uintptr_t *to, const volatile uintptr_t *from, size_t count)
{
	while (count--)
		*to++ = *from++;
}

static void unstack(struct kt_regs *regs, const struct frame *frame, uint32_t exc_return)
{
	copy_words((uintptr_t *)regs, (const uintptr_t *)frame, 4);
	regs->r12 = frame->r12;
	regs->lr = frame->lr;
	regs->pc = frame->pc & ~1U;
	regs->xpsr = frame->xpsr & ~XPSR_REALIGNED;
	regs->sp =
		(uintptr_t)frame + frame_size(exc_return) + (frame->xpsr & XPSR_REALIGNED ? 4 : 0);
}

uint64_t kt_exception_unstack(struct kt_regs *regs, const void *r4_to_r11, const void *frame,
			      uint32_t exc_return)
{
	copy_words(kt_reg(regs, KT_ARCH_SLOT(r4)), r4_to_r11, 8);
	unstack(regs, frame, exc_return);
	regs->psp = regs->sp;
	return KT_REGS_SWITCHED | IN_FRAME;
}

/* ---- In the handler */

static void take_status(struct kt_exception *exception)
{
	exception->number = READ_SPECIAL(ipsr);
	exception->cfsr = exception->hfsr = 0;
	/* An address comes before the bit that says whether it is valid. */
	exception->mmfar = MMFAR;
	exception->bfar = BFAR;
	if (exception->number <= SECURE_FAULT) {
		CFSR = exception->cfsr = CFSR;
		HFSR = exception->hfsr = HFSR;
	}
}

/* A stack pointer that has been clamped to its limit has no whole frame above it. */
static bool is_frame_lost(const struct saved *saved, uintptr_t frame)
{
	uint32_t cfsr = saved->exception.cfsr, exc_return = saved->exc_return;
	uintptr_t limit = saved->main_limit;

	IF_LIMITS(limit = exc_return & RETURN_ON_PSP ? READ_SPECIAL(psplim) : limit;)
	return cfsr & FRAME_IS_BAD || (cfsr & BIT(STKOF) && frame == limit) ||
	       !(exc_return & RETURN_SECURE_STACK) != !(exc_return & RETURN_SECURE_HANDLER);
}

/* Fill in the frame that leads to kt_arm_deferred, and return the EXC_RETURN for it. */
uintptr_t kt_arm_defer(struct saved *saved, volatile struct frame *deferred)
{
	struct kt_exception *exception = &saved->exception;
	struct kt_regs *regs = &exception->regs;
	uintptr_t exc_return = saved->exc_return;
	uintptr_t *stack = exc_return & RETURN_ON_PSP ? &regs->psp : &regs->msp;

	take_status(exception);
	regs->psp = READ_SPECIAL(psp);
	regs->basepri = READ_SPECIAL(basepri);
	regs->control = (READ_SPECIAL(control) & KT_ARM_UNPRIVILEGED) |
			(exc_return & RETURN_ON_PSP ? KT_ARM_ON_PSP : 0);

	const struct frame *frame = (const struct frame *)*stack;

	exception->known_regs = KT_REGS_ALL;
	if (is_frame_lost(saved, *stack)) {
		exception->known_regs &= ~IN_FRAME;
		regs->r0 = regs->r1 = regs->r2 = regs->r3 = regs->r12 = regs->lr = regs->pc = 0;
		regs->xpsr = ICSR & ICSR_RETTOBASE ? 0 : exception->number;
		regs->sp = *stack;
		if (!(exc_return & RETURN_NO_FLOATS))
			FPCCR &= ~FPCCR_LSPACT;
	} else {
		unstack(regs, frame, exc_return);
		*stack = regs->sp;
		if (!(exc_return & RETURN_NO_FLOATS)) {
			/* vmov s0, s0, which completes a lazy stacking. */
			__asm__ volatile(".inst.w 0xeeb00a40" ::: "memory");
			copy_words(saved->floats, (const uintptr_t *)(frame + 1),
				   FRAME_FLOAT_WORDS);
		}
	}
	WRITE_SPECIAL(control, READ_SPECIAL(control) & ~KT_ARM_UNPRIVILEGED);
	deferred->pc = KT_CODE_ADDRESS(kt_arm_deferred);
	deferred->xpsr = (regs->xpsr & KT_ARM_EXCEPTION_NUMBER) | KT_ARM_THUMB;
	return 0xffffffb0 | (regs->xpsr & KT_ARM_EXCEPTION_NUMBER ? 0 : RETURN_TO_THREAD) |
	       (exc_return & RETURN_SECURE_HANDLER ? RETURN_SECURE_HANDLER | RETURN_SECURE_STACK
						   : 0);
}

/* ---- At the interrupted level */

KT_WEAK void kt_port_exception(struct kt_exception *exception)
{
	if (!kt_trap(exception->trap, &exception->regs) && exception->trap != KT_TRAP_GDB_INPUT)
		kt_panic_exception(exception);
}

static enum kt_trap classify(const struct kt_exception *exception)
{
	uint16_t code = 0;

	if (exception->number == DEBUG_MONITOR)
		return KT_TRAP_BREAKPOINT;
	if (exception->number > SECURE_FAULT)
		return KT_TRAP_GDB_INPUT;
	if (exception->number != HARD_FAULT || exception->cfsr || exception->hfsr & HFSR_VECTTBL ||
	    exception->known_regs != KT_REGS_ALL)
		return KT_TRAP_FAULT;
	/* QEMU sets no DEBUGEVT for a BKPT that has become a HardFault. */
	kt_arm_try_copy(&code, (const void *)exception->regs.pc, sizeof(code));
	return exception->hfsr & HFSR_DEBUGEVT || (code & 0xff00) == BKPT ? KT_TRAP_BREAKPOINT
									  : KT_TRAP_FAULT;
}

/* Stack the frame again, and leave its address in msp or psp. */
static void restack(struct saved *saved)
{
	struct kt_regs *regs = &saved->exception.regs;
	uintptr_t padding = CCR & CCR_STKALIGN ? regs->sp & 4 : 0;
	uintptr_t at = (regs->sp & ~3U) - padding - frame_size(saved->exc_return);
	volatile struct frame *frame = (volatile struct frame *)at;

	copy_words((uintptr_t *)at, (const uintptr_t *)regs, 4);
	frame->r12 = regs->r12;
	frame->lr = regs->lr;
	frame->pc = regs->pc & ~1U;
	frame->xpsr = (regs->xpsr & ~(XPSR_REALIGNED | KT_ARM_EXCEPTION_NUMBER)) |
		      READ_SPECIAL(ipsr) | (padding ? XPSR_REALIGNED : 0);
	if (!(saved->exc_return & RETURN_NO_FLOATS))
		copy_words((uintptr_t *)at + 8, saved->floats, FRAME_FLOAT_WORDS);
	*(saved->exc_return & RETURN_ON_PSP ? &regs->psp : &regs->msp) = at;
}

void kt_arm_handle(struct saved *saved)
{
	struct kt_exception *exception = &saved->exception;
	struct kt_regs *regs = &exception->regs;
	uintptr_t copy = KT_CODE_ADDRESS(kt_arm_try_copy), end = KT_CODE_ADDRESS(kt_arm_copy_end);

	if (exception->known_regs != KT_REGS_ALL && kt_stop_try_mark())
		kt_arch_abandon(kt_stop_try_mark());
	if (exception->cfsr && regs->pc - copy < end - copy) {
		regs->pc = end;
	} else {
		exception->trap = classify(exception);
		kt_port_exception(exception);
		kt_arch_mask_interrupts();
	}
	if (exception->known_regs != KT_REGS_ALL)
		kt_panic_exception(exception);
	restack(saved);
}

#define TEXT_(number) #number
#define TEXT(number) TEXT_(number)
#define OWN_STACK_TOP "kt_arm_stack + " TEXT(KT_EXCEPTION_STACK_SIZE)

/* clang-format off */
__asm__(THUMB_TEXT

	THUMB_FUNCTION(kt_arm_try_copy)
	"	cbz r2, kt_arm_copy_end\n"
	"1:	ldrb r3, [r1], #1\n"
	"	strb r3, [r0], #1\n"
	"	subs r2, #1\n"
	"	bne 1b\n"
	"kt_arm_copy_end:\n"
	"	mov r0, r2\n"
	"	bx lr\n"
	KT_ASM_END(kt_arm_try_copy)

	/* The main stack may have overflowed, so nothing is pushed before one is chosen. */
	THUMB_FUNCTION(kt_exception_entry)
	KT_CFI(".cfi_startproc; .cfi_undefined lr")
	"	mrs r12, primask\n"
	"	cpsid i\n"
	"	mov r0, sp\n"
	"	mrs r1, ipsr\n"
	"	movs r2, #0\n"
	"	tst lr, #4\n"
	"	bne 2f\n"

	/* kt_arm_resume raises a HardFault with PRIMASK set, and its own address in r4. */
	"	ldr r3, =kt_arm_resume\n"
	"	cmp r3, r4\n"
	"	itt eq\n"
	"	cmpeq r1, #3\n"
	"	cmpeq r12, #1\n"
	"	bne 1f\n"
	"	ldr r3, [r0, #6 * 4]\n"
	"	cmp r3, r4\n"
	"	beq 3f\n"

	"1:	cmp r1, #11\n"
	"	itt ne\n"
	"	bicne r1, #1\n"
	"	cmpne r1, #14\n"
	"	beq 2f\n"
	"	ldr r3, =" OWN_STACK_TOP "\n"
	"	ldr r1, [r3]\n"
	"	cbnz r1, 2f\n"
	"	str r3, [r3]\n"
	"	mov r2, r3\n"
	"2:	movs r1, #0\n"
	IF_LIMITS("mrs r3, msplim; msr msplim, r1; mov r1, r3\n")
	"	movs r3, r2\n"
	"	it eq\n"
	"	biceq r3, r0, #7\n"
	"	sub r3, #" TEXT(SAVED_SIZE) " + 32\n"
	"	mov sp, r3\n"
	"	adds r3, #32\n"
	"	str r0, [r3, #17 * 4]\n"
	"	str r12, [r3, #19 * 4]\n"
	"	str lr, [r3, #" TEXT(EXC_RETURN_AT) "]\n"
	"	strd r1, r2, [r3, #" TEXT(EXC_RETURN_AT) " + 4]\n"
	"	mov r0, r3\n"
	"	adds r3, #4 * 4\n"
	"	stm r3, {r4-r11}\n"
	"	mov r1, sp\n"
	"	bl kt_arm_defer\n"
	"	bx r0\n"

	/* The way back. r5 points to what was saved, and a lazy stacking of the port's is dropped. */
	"3:	ldr r0, =0xe000ed28\n"
	"	mov r1, #1 << 16\n"
	"	mov r2, #1 << 30\n"
	"	strd r1, r2, [r0]\n"
	"	tst lr, #16\n"
	"	ittt eq\n"
	"	ldreq r1, [r0, #0xf34 - 0xd28]\n"
	"	biceq r1, #1\n"
	"	streq r1, [r0, #0xf34 - 0xd28]\n"
	"	ldr lr, [r5, #" TEXT(EXC_RETURN_AT) "]\n"
	"	ldrd r12, r2, [r5, #" TEXT(EXC_RETURN_AT) " + 4]\n"
	"	cbz r2, 4f\n"
	"	movs r1, #0\n"
	"	str r1, [r2]\n"
	"4:	add r0, r5, #17 * 4\n"
	"	ldm r0, {r0-r4}\n"
	"	msr psp, r1\n"
	"	msr primask, r2\n"
	"	msr basepri, r3\n"
	"	mrs r1, control\n"
	"	bfi r1, r4, #0, #1\n"
	"	msr control, r1\n"
	"	adds r5, #4 * 4\n"
	"	ldm r5, {r4-r11}\n"
	"	mov sp, r0\n"
	IF_LIMITS("msr msplim, r12\n")
	"	bx lr\n"
	"	.ltorg\n"
	KT_CFI(".cfi_endproc")
	KT_ASM_END(kt_exception_entry)

	/* The stack pointer is at what was saved. */
	THUMB_FUNCTION(kt_arm_deferred)
	KT_CFI(".cfi_startproc; .cfi_signal_frame; .cfi_return_column 15")
	KT_CFI(".cfi_def_cfa sp, " TEXT(SAVED_SIZE))
	KT_CFI(".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
	       ".cfi_offset \\n, \\n * 4 - " TEXT(SAVED_SIZE) "\n.endr")
	"	mov r0, sp\n"
	"	bl kt_arm_handle\n"
	"	mov r5, sp\n"
	"	ldr r4, =kt_arm_resume\n"
	"kt_arm_resume:\n"
	"	udf #0\n"
	"	.ltorg\n"
	KT_CFI(".cfi_endproc")
	KT_ASM_END(kt_arm_deferred)

	".popsection\n");
/* clang-format on */
