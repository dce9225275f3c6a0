/* A step is a breakpoint on the instruction that comes next. DebugMonitor's own step does not work
 * with interrupts masked, and QEMU has none. */
#include "remote/code.h"
#include "stub/arch/cortex-m/thumb.h"

KT_STUB_CODE;

#define LONGEST_SEQUENCE 16

enum special_register {
	PRIMASK = 16,
	BASEPRI = 17,
	BASEPRI_MAX = 18,
	FAULTMASK = 19,
};

static uintptr_t reg(const struct kt_regs *regs, unsigned number)
{
	return ((const uintptr_t *)regs)[number] + (number == KT_ARCH_PC ? 4 : 0);
}

static uintptr_t load(uintptr_t address, size_t size)
{
	uintptr_t value = 0;

	kt_port_read(&value, address, size);
	return value;
}

static bool holds(uintptr_t xpsr, unsigned condition)
{
	bool n = field(xpsr, 31, 1), z = field(xpsr, 30, 1), c = field(xpsr, 29, 1),
	     v = field(xpsr, 28, 1);
	const bool tests[] = { z, c, n, v, c && !z, n == v, n == v && !z };

	return condition >= ALWAYS || tests[condition / 2] != (condition & 1);
}

/* With no mask, those bits of xPSR are the progress of an interrupted ldm or stm. */
static bool is_skipped(const struct kt_regs *regs)
{
	unsigned state = it_state(regs->xpsr);

	return state & 0xf && !holds(regs->xpsr, state >> 4);
}

/* ---- Where an instruction goes */

static uintptr_t size_of_list(uint32_t list)
{
	uintptr_t size = 0;

	for (; list; list &= list - 1)
		size += 4;
	return size;
}

/* Where a pop, ldm or ldr finds the pc. *sp receives the stack pointer that it leaves. */
static uintptr_t place_of_pc(const struct kt_regs *regs, uint32_t code, uintptr_t *sp)
{
	unsigned number = size_of(code) == 2 ? KT_ARCH_SP : field(code, 16, 4);
	uintptr_t base = reg(regs, number), after = base, place;

	if (size_of(code) == 2) {
		after += size_of_list(field(code, 0, 9));
		place = after - 4;
	} else if (!field(code, 28, 1)) {
		uintptr_t size = size_of_list(field(code, 0, 16));

		place = (field(code, 23, 1) ? base + size : base) - 4;
		if (field(code, 21, 1))
			after += field(code, 23, 1) ? size : -size;
	} else if (number == KT_ARCH_PC) {
		place = (base & ~3U) +
			(field(code, 23, 1) ? field(code, 0, 12) : -field(code, 0, 12));
	} else if (field(code, 23, 1)) {
		place = base + field(code, 0, 12);
	} else if (field(code, 11, 1)) {
		uintptr_t moved =
			base + (field(code, 9, 1) ? field(code, 0, 8) : -field(code, 0, 8));

		place = field(code, 10, 1) ? moved : base;
		after = field(code, 8, 1) ? moved : base;
	} else {
		place = base + (reg(regs, field(code, 0, 4)) << field(code, 4, 2));
	}
	if (number == KT_ARCH_SP)
		*sp = after;
	return place;
}

static uintptr_t next_pc(const struct kt_regs *regs, uint32_t code,
			 const struct kt_thumb_branch *branch)
{
	uintptr_t next = regs->pc + size_of(code), sp = regs->sp;
	unsigned halves = field(code, 4, 1);

	if (is_skipped(regs) || !holds(regs->xpsr, branch->condition))
		return next;
	if (branch->kind == THUMB_DIRECT ||
	    (branch->kind == THUMB_COMPARES && field(code, 11, 1) != !reg(regs, field(code, 0, 3))))
		return branch->target;
	if (branch->kind == THUMB_TABLE)
		return branch->target + 2 * load(reg(regs, field(code, 16, 4)) +
							 (reg(regs, field(code, 0, 4)) << halves),
						 1U << halves);
	if (branch->kind == THUMB_REGISTER)
		next = reg(regs, field(code, 3, 4)) + (field(code, 9, 1) ? 0 : branch->target);
	if (branch->kind == THUMB_LOADS)
		next = load(place_of_pc(regs, code, &sp), 4);
	if (next >= RETURN_PREFIX && regs->xpsr & KT_ARM_EXCEPTION_NUMBER)
		next = load((next & RETURN_ON_PSP ? regs->psp : sp) + offsetof(struct frame, pc),
			    4);
	return next & ~1U;
}

/* ---- Masking interrupts */

static bool is_cps(uint32_t code)
{
	return (code & 0xffffffec) == 0xb660;
}

static bool is_msr(uint32_t code)
{
	return (code & 0xfff0f300) == 0xf3808000;
}

static bool is_in_flash(uintptr_t address)
{
	uint16_t code;

	return kt_port_read(&code, address, sizeof(code)) == sizeof(code) &&
	       !kt_port_write(address, &code, sizeof(code));
}

/* The BASEPRI that masks all but group priority 0, which is DebugMonitor's. */
static uintptr_t all_but_the_monitor(void)
{
	uintptr_t saved = READ_SPECIAL(basepri), group = 2U << field(AIRCR, 8, 3);

	WRITE_SPECIAL(basepri, 0xff);

	uintptr_t implemented = READ_SPECIAL(basepri), least = implemented & -implemented;

	WRITE_SPECIAL(basepri, saved);
	return least > group ? least : group;
}

/* A CPU may ignore the FPB where DebugMonitor cannot preempt, and the step would never end. */
static bool shuts_out_the_monitor(const struct kt_regs *regs, uint32_t code)
{
	unsigned number = regs->xpsr & KT_ARM_EXCEPTION_NUMBER;

	return regs->primask || (is_cps(code) && field(code, 4, 1)) ||
	       (is_msr(code) && field(code, 0, 8) == PRIMASK &&
		reg(regs, field(code, 16, 4)) & 1) ||
	       (number &&
		(number < FIRST_IRQ ? SYSTEM_PRIORITY(number) : NVIC_PRIORITY(number - FIRST_IRQ)) <
			all_but_the_monitor());
}

/* A breakpoint with FAULTMASK set would lock the CPU up. */
static bool sets_faultmask(const struct kt_regs *regs, uint32_t code)
{
	return (is_cps(code) && (code & 0x11) == 0x11) ||
	       (is_msr(code) && field(code, 0, 8) == FAULTMASK &&
		reg(regs, field(code, 16, 4)) & 1);
}

struct kt_step_plan kt_arch_plan_step(const struct kt_regs *regs)
{
	uint32_t code = kt_thumb_fetch(regs->pc);
	struct kt_thumb_branch branch = kt_thumb_branch(regs->pc, code);
	struct kt_step_plan plan = { KT_STEP_SHORT, next_pc(regs, code, &branch),
				     branch.links ? regs->pc + size_of(code) : 0 };

	if (branch.kind == THUMB_UNKNOWN || sets_faultmask(regs, code) ||
	    (is_in_flash(plan.next) && shuts_out_the_monitor(regs, code)))
		plan = (struct kt_step_plan){ KT_STEP_NONE, 0, 0 };
	else if (code >> 8 == 0xdf) /* svc, which PRIMASK would make a HardFault */
		plan.way = KT_STEP_LONG;
	return plan;
}

/* ---- Instructions that would notice being stepped */

/* The size of a load-exclusive's access if `loads`, or else of a store-exclusive's. 0 for others.
 */
static size_t exclusive_size(uint32_t code, bool loads)
{
	if ((code & 0xff600000) != 0xe8400000 || field(code, 20, 1) != loads ||
	    field(code, 12, 4) == 15)
		return 0;
	if (!field(code, 23, 1))
		return 4;
	return field(code, 6, 1) ? 1U << field(code, 4, 2) : 0;
}

static uintptr_t exclusive_address(const struct kt_regs *regs, uint32_t code)
{
	return reg(regs, field(code, 16, 4)) + (field(code, 23, 1) ? 0 : 4 * field(code, 0, 8));
}

/* Only a short, straight sequence is sure to succeed, so no other is looked for. */
bool kt_arch_is_in_exclusive(uintptr_t pc)
{
	for (unsigned count = 0; count < LONGEST_SEQUENCE; count++) {
		uint32_t code = kt_thumb_fetch(pc);
		struct kt_thumb_branch branch = kt_thumb_branch(pc, code);

		if (exclusive_size(code, false))
			return true;
		if (code == UNREADABLE || exclusive_size(code, true) ||
		    (branch.kind && branch.kind != THUMB_COMPARES && branch.condition == ALWAYS))
			return false;
		pc += size_of(code);
	}
	return false;
}

static bool emulate_store(struct kt_regs *regs, uint32_t code, struct kt_arch_step *step)
{
	size_t size = exclusive_size(code, false);
	uintptr_t at = step->reserved_at, value = reg(regs, field(code, 12, 4));

	if (!size || !at || at != exclusive_address(regs, code))
		return false;
	step->reserved_at = 0;
	*kt_reg(regs, field(code, field(code, 23, 1) ? 0 : 8, 4)) =
		load(at, size) != *step->reserved || kt_port_write(at, &value, size) != size;
	return true;
}

/* Unprivileged code can neither read nor change a mask. */
static bool emulate_mask(struct kt_regs *regs, uint32_t code)
{
	unsigned which = field(code, 0, 8);
	uintptr_t *mask = which == PRIMASK ? &regs->primask : &regs->basepri;
	uintptr_t value = reg(regs, field(code, 16, 4)) & (which == PRIMASK ? 1 : 0xff);
	bool is_mask = which >= PRIMASK && which <= BASEPRI_MAX;

	if (kt_arch_is_user_mode(regs))
		return false;
	if (is_cps(code) && field(code, 1, 1))
		regs->primask = field(code, 4, 1);
	else if (is_mask && (code & 0xfffff000) == 0xf3ef8000)
		*kt_reg(regs, field(code, 8, 4)) = *mask;
	else if (!is_mask || !is_msr(code))
		return false;
	else if (which != BASEPRI_MAX || (value && (!*mask || value < *mask)))
		*mask = value;
	return true;
}

static bool is_wait(uint32_t code)
{
	return (code & ~0x10U) == 0xbf20 || (code & ~1U) == 0xf3af8002; /* wfe and wfi */
}

static void pass(struct kt_regs *regs, uint32_t code)
{
	unsigned state = it_state(regs->xpsr);

	state = state & 7 ? (state & 0xe0) | (state << 1 & 0x1f) : 0;
	regs->xpsr = (regs->xpsr & ~KT_ARM_IT_STATE) | state >> 2 << 10 | (state & 3) << 25;
	regs->pc += size_of(code);
}

void kt_arch_step_begin(struct kt_regs *regs, struct kt_arch_step *step)
{
	uint32_t code = kt_thumb_fetch(step->pc = regs->pc);
	bool uses_fpb = is_in_flash(kt_arch_plan_step(regs).next);

	if (!is_skipped(regs)) {
		if (exclusive_size(code, true)) {
			step->reserved_at = exclusive_address(regs, code);
			*step->reserved = load(step->reserved_at, exclusive_size(code, true));
		}
		if (is_wait(code) || emulate_mask(regs, code) || emulate_store(regs, code, step))
			pass(regs, code);
	}
	step->saved = regs->basepri << 8 | regs->primask;
	if (uses_fpb)
		regs->basepri = all_but_the_monitor();
	else
		regs->primask = 1;
}

void kt_arch_step_end(struct kt_regs *regs, struct kt_arch_step *step)
{
	regs->primask = step->saved & 1;
	regs->basepri = step->saved >> 8;
	if (regs->pc == step->pc && exclusive_size(kt_thumb_fetch(step->pc), true))
		step->reserved_at = 0;
}
