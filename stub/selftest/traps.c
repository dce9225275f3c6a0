/* Checks that raise the debugger's traps, and see what the port makes of them. */
#include "remote/code.h"
#include "stub/arch/trial.h"
#include "stub/selftest/selftest.h"

KT_STUB_CODE;

#define PATTERN ((uintptr_t)0x6b74 << (8 * sizeof(uintptr_t) - 16))
#define BEFORE(slot) (PATTERN + 0x100 + (slot))
#define AFTER(slot) (PATTERN + 0x200 + (slot))
#define MAX_TRAPS 8

#define NOT_PASSED(trap, what) \
	what " reached the kernel as a fault. Its handler must pass " trap " to kt_trap first"

static struct trial {
	void (*on_trap)(enum kt_trap trap, struct kt_regs *regs);
	unsigned traps;
	bool is_hit;
	struct kt_regs loaded, seen;

	enum kt_step_way way; /* while a step is armed */
	struct kt_arch_step step;
	uintptr_t stepped_to;
	uint8_t original[KT_ARCH_MAX_BREAKPOINT];
	size_t planted;

	struct kt_point points[KT_ARCH_MAX_POINTS];
	unsigned slots; /* while a watchpoint is armed */
} trial;

static uintptr_t kernels_masks;

static KT_NORETURN void give_up(const char *why)
{
	kt_verdict(KT_FAILED, "%s", why);
	kt_arch_abandon(kt_stop_try_mark());
}

bool kt_trial_trap(enum kt_trap trap, struct kt_regs *regs)
{
	if (!trial.on_trap)
		return false;
	if (++trial.traps > MAX_TRAPS)
		give_up("the same trap comes again and again. After kt_trap the handler must go on "
			"from the pc and the status in struct kt_regs");
	trial.on_trap(trap, regs);
	return true;
}

static void disarm(void)
{
	if (trial.way == KT_STEP_BY_TRAP)
		kt_arch_trap_steps(false);
	if (trial.planted)
		kt_port_write((uintptr_t)kt_trial_stepped, trial.original, trial.planted);
	if (trial.slots)
		kt_arch_load_points(NULL, trial.slots);
	trial.way = KT_STEP_NONE;
	trial.planted = trial.slots = 0;
}

void kt_trial_end(void)
{
	kt_arch_mask_the_rest();
	disarm();
	__builtin_memset(&trial, 0, sizeof(trial));
}

/* The pc that a CPU reports for the breakpoint at that address. */
static uintptr_t reported_pc(const char *breakpoint)
{
	return (uintptr_t)breakpoint + KT_ARCH_BREAKPOINT_ADVANCE;
}

static void leave_last_breakpoint(struct kt_regs *regs)
{
	uint8_t code[KT_ARCH_MAX_BREAKPOINT];

	*kt_reg(regs, KT_ARCH_PC) = (uintptr_t)kt_trial_last + kt_arch_breakpoint(0, code);
}

/* ---- A breakpoint */

static void on_breakpoint(enum kt_trap trap, struct kt_regs *regs)
{
	if (trap != KT_TRAP_BREAKPOINT)
		give_up("the breakpoint instruction was passed to kt_trap as KT_TRAP_DEBUG. It must "
			"be KT_TRAP_BREAKPOINT");
	if (trial.traps > 1 && *kt_reg(regs, KT_ARCH_PC) != *kt_reg(&trial.seen, KT_ARCH_PC)) {
		leave_last_breakpoint(regs);
		return;
	}
	trial.seen = trial.traps == 1 ? *regs : trial.seen;
	for (size_t slot = 0; slot < KT_ARCH_SLOTS; slot++)
		if (kt_trial_regs >> slot & 1)
			*kt_reg(regs, slot) = AFTER(slot);
	*kt_reg(regs, KT_ARCH_PC) = (uintptr_t)kt_trial_resume;
}

static uintptr_t true_value(size_t slot)
{
	return slot == KT_ARCH_PC   ? reported_pc(kt_trial_first)
	       : slot == KT_ARCH_SP ? *kt_reg(&trial.loaded, slot)
	       : slot == KT_ARCH_FP ? (uintptr_t)&trial.loaded
				    : BEFORE(slot);
}

enum kt_verdict kt_check_breakpoint(void)
{
	const uint64_t known = kt_trial_regs | (uint64_t)1 << KT_ARCH_PC |
			       (uint64_t)1 << KT_ARCH_SP | (uint64_t)1 << KT_ARCH_FP;

	if (!kt_port_gdb_getc)
		return kt_verdict(KT_NOT_TRIED, "the port has no line for gdb");
	for (size_t slot = 0; slot < KT_ARCH_SLOTS; slot++)
		*kt_reg(&trial.loaded, slot) = BEFORE(slot);
	kt_if_it_faults(NOT_PASSED("KT_TRAP_BREAKPOINT", "the breakpoint instruction"));
	trial.on_trap = on_breakpoint;
	kt_trial_run(&trial.loaded);

	if (!trial.traps)
		return kt_verdict(KT_FAILED, "the kernel went past the breakpoint instruction. Its "
					     "handler must pass KT_TRAP_BREAKPOINT to kt_trap");
	for (size_t slot = 0; slot < KT_ARCH_SLOTS; slot++)
		if (known >> slot & 1 && *kt_reg(&trial.seen, slot) != true_value(slot))
			return kt_verdict(KT_FAILED,
					  "%s was %#zx, but kt_trap was told %#zx. Look at how the "
					  "handler fills in struct kt_regs",
					  kt_arch_reg_name(slot), true_value(slot),
					  *kt_reg(&trial.seen, slot));
	if (kt_arch_is_user_mode(&trial.seen))
		return kt_verdict(KT_FAILED,
				  "%s says that the trap came from user mode. Look at how the "
				  "handler fills in struct kt_regs",
				  kt_arch_reg_name(KT_ARCH_MODE));
	for (size_t slot = 0; slot < KT_ARCH_SLOTS; slot++)
		if (kt_trial_regs >> slot & 1 && *kt_reg(&trial.loaded, slot) != AFTER(slot))
			return kt_verdict(
				KT_FAILED,
				"a change to %s was lost. After kt_trap the handler must "
				"go on from the registers in struct kt_regs",
				kt_arch_reg_name(*kt_reg(&trial.loaded, slot) ? slot : KT_ARCH_PC));
	return kt_verdict(KT_PASSED, "the registers arrive, and changes to them are kept");
}

enum kt_verdict kt_check_refusals(void)
{
	const struct {
		const char *name;
		uintptr_t address;
	} fatal[] = {
		{ "kt_port_read", KT_CODE_ADDRESS(kt_port_read) },
		{ "kt_port_write", KT_CODE_ADDRESS(kt_port_write) },
		{ "kt_port_cpu", KT_CODE_ADDRESS(kt_port_cpu) },
		{ "kt_port_doze", KT_CODE_ADDRESS(kt_port_doze) },
		{ "kt_port_debug_trap", KT_CODE_ADDRESS(kt_port_debug_trap) },
	};

	if (!kt_is_stub_code((uintptr_t)kt_stop_enter))
		return kt_verdict(KT_FAILED,
				  "libkt does not know its own code. Keep the sections of "
				  "libkt.ld, and build libkt with -fno-function-sections");
	if (!kt_can_break(KT_CODE_ADDRESS(kt_trial_one)))
		return kt_verdict(KT_FAILED,
				  "no breakpoint is allowed in ordinary code. Look at "
				  "kt_port_can_break. If the port has none, libkt found no direct "
				  "calls from the vector to kt_trap, so write one");
	for (size_t i = 0; i < KT_COUNT(fatal); i++)
		if (fatal[i].address && kt_can_break(fatal[i].address))
			return kt_verdict(
				KT_FAILED,
				"kt_port_can_break allows a breakpoint in %s, which would "
				"crash the kernel",
				fatal[i].name);
	return kt_verdict(KT_PASSED, "libkt and the port's own functions are refused");
}

/* ---- A step */

static void begin_step(struct kt_regs *regs)
{
	uint8_t code[KT_ARCH_MAX_BREAKPOINT];

	*kt_reg(regs, KT_ARCH_PC) = (uintptr_t)kt_trial_resume;
	trial.way = kt_arch_plan_step(regs).way;
	kt_arch_step_begin(regs, &trial.step);
	if (trial.way == KT_STEP_BY_TRAP) {
		kt_arch_trap_steps(true);
		return;
	}
	trial.planted = kt_arch_breakpoint(0, code);
	kt_port_read(trial.original, (uintptr_t)kt_trial_stepped, trial.planted);
	kt_port_write((uintptr_t)kt_trial_stepped, code, trial.planted);
}

static void on_step(enum kt_trap trap, struct kt_regs *regs)
{
	uintptr_t pc = *kt_reg(regs, KT_ARCH_PC);

	if (trial.traps == 1) {
		begin_step(regs);
		return;
	}
	if (trial.way) {
		trial.is_hit =
			trial.way == KT_STEP_BY_TRAP
				? trap == KT_TRAP_DEBUG && kt_arch_debug_causes(&trial.step).step
				: trap == KT_TRAP_BREAKPOINT;
		trial.stepped_to = pc;
		kt_arch_step_end(regs, &trial.step);
		disarm();
	}
	if (pc >= reported_pc(kt_trial_last))
		leave_last_breakpoint(regs);
}

enum kt_verdict kt_check_step(void)
{
	kt_if_it_faults(NOT_PASSED("KT_TRAP_DEBUG", "the step's exception"));
	trial.on_trap = on_step;
	kt_trial_run(&trial.loaded);

	if (trial.stepped_to != (uintptr_t)kt_trial_stepped)
		return kt_verdict(KT_FAILED,
				  "the CPU did not stop after one instruction. The handler must go "
				  "on with the flags in struct kt_regs, and pass KT_TRAP_DEBUG");
	if (!trial.is_hit)
		return kt_verdict(KT_FAILED,
				  "the step's exception must be passed as KT_TRAP_DEBUG, before "
				  "anything changes DR6 or ESR_EL1");
	return kt_verdict(KT_PASSED, "one instruction ran");
}

/* ---- A watchpoint */

void kt_prepare_watchpoint(void)
{
	kernels_masks = kt_arch_mask_the_rest();
	kt_arch_unmask_the_rest(kernels_masks);
}

static void on_watchpoint(enum kt_trap trap, struct kt_regs *regs)
{
	disarm();
	trial.is_hit |= trap == KT_TRAP_DEBUG && kt_arch_point_hit(regs, trial.points, NULL) >= 0;
}

enum kt_verdict kt_check_watchpoint(void)
{
	static volatile uintptr_t watched;
	unsigned slot = KT_ARCH_MAX_POINTS, taken = kt_arch_enabled_slots();

	do {
		if (!slot--)
			return kt_verdict(KT_NOT_TRIED, "this CPU has none that libkt can use");
	} while (taken >> slot & 1 || !kt_arch_slot_takes(slot, KT_POINT_WRITE));

	kt_if_it_faults(NOT_PASSED("KT_TRAP_DEBUG", "the watchpoint's exception"));
	trial.on_trap = on_watchpoint;
	trial.points[slot] =
		(struct kt_point){ (uintptr_t)&watched, sizeof(watched), KT_POINT_WRITE };
	kt_arch_load_points(trial.points, trial.slots = 1U << slot);
	kt_arch_unmask_the_rest(kernels_masks);
	kt_arch_sync_code();
	watched++;
	kt_arch_mask_the_rest();
	kt_arch_sync_code();

	if (!trial.traps)
		return kt_verdict(KT_FAILED,
				  "a watched store raised no KT_TRAP_DEBUG. On aarch64 the kernel "
				  "must run with debug exceptions unmasked: msr daifclr, #8");
	if (!trial.is_hit)
		return kt_verdict(KT_FAILED,
				  "the watchpoint's exception must be passed as KT_TRAP_DEBUG, "
				  "before anything changes DR6 or ESR_EL1");
	return kt_verdict(KT_PASSED, "a store was caught");
}
