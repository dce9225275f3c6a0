/* Turns traps into stops. */
#include "stub/gdb/small.h"

#include <kt/gdb.h>

#include "remote/code.h"
#include "stub/gdb/breakpoint.h"
#include "stub/stop/debugger.h"
#include "stub/stop/stop.h"

#if KT_IS_SMALL

KT_STUB_CODE;

static enum kt_step_way way; /* of the step that is under way */
static struct kt_arch_step step;
static bool is_dead, must_disarm, has_hidden_breakpoints;

struct event {
	enum kt_remote_signal signal; /* or 0 if a step has faulted */
	bool is_at_breakpoint;
};

static struct kt_regs *stopped_regs(void)
{
	return kt_stop_cpu(0)->regs;
}

/* ---- With the world stopped */

static void end_step(void)
{
	if (way && way != KT_STEP_LONG)
		kt_arch_step_end(stopped_regs(), &step);
	way = KT_STEP_NONE;
	kt_breakpoint_remove(KT_FOR_CPU, KT_ANYWHERE);
}

bool kt_small_resume(bool to_step)
{
	struct kt_regs *regs = stopped_regs();

	if (!to_step || is_dead) {
		step.reserved_at = 0;
		return true;
	}
	if (kt_stop_cpu(0)->known_regs != KT_REGS_ALL || kt_is_stub_code(*kt_reg(regs, KT_ARCH_PC)))
		return false;

	struct kt_step_plan plan = kt_arch_plan_step(regs);

	if (plan.instead && !kt_can_break(plan.next))
		plan = (struct kt_step_plan){ KT_STEP_LONG, plan.instead, 0 };
	if (!plan.way ||
	    (plan.way != KT_STEP_BY_TRAP && !kt_breakpoint_add(KT_FOR_CPU, plan.next, 0)))
		return false;
	way = plan.way;
	if (way != KT_STEP_LONG)
		kt_arch_step_begin(regs, &step);
	return true;
}

static void serve_living(void *arg)
{
	const struct event *event = arg;

	end_step();
	/* The kernel handles a step's fault, and gdb hears when the instruction is reached again.
	 */
	if (!event->signal)
		kt_breakpoint_add(KT_FOR_CPU, *kt_reg(stopped_regs(), KT_ARCH_PC), 0);
	else if (kt_small_serve(event->signal, event->is_at_breakpoint))
		kt_port_halt(KT_HALT_KILLED);
}

/* A dead kernel cannot run, so resuming it reports the same stop again. */
static void post_mortem(bool after_trap, const char *(*message_of)(unsigned cpu))
{
	(void)message_of;
	is_dead = true;
	while (!kt_small_serve(after_trap ? KT_REMOTE_SIGSEGV : KT_REMOTE_SIGABRT, false))
		continue;
}

static void arm_memory(bool on)
{
	if (on)
		kt_breakpoint_plant(KT_FOR_ANYONE);
	else
		kt_breakpoint_lift_all();
}

/* ---- In a trap */

static void arm_cpu(bool on)
{
	if (on && has_hidden_breakpoints) {
		has_hidden_breakpoints = false;
		kt_breakpoint_hide(KT_ANYWHERE, false);
	}
	if (must_disarm)
		kt_arch_trap_steps(false);
	must_disarm = on && way == KT_STEP_BY_TRAP && !kt_arch_trap_steps(true);
}

static bool stop(enum kt_remote_signal signal, bool is_at_breakpoint)
{
	return kt_stop_world(serve_living, &(struct event){ signal, is_at_breakpoint });
}

static bool on_breakpoint(struct kt_regs *regs, bool nested)
{
	uintptr_t address = kt_arch_breakpoint_address(regs);
	bool planted = kt_breakpoint_is_at(KT_FOR_ANYONE, address);
	uintptr_t after = planted ? address : kt_arch_after_breakpoint(address);

	if (!planted && (!after || kt_arch_is_user_mode(regs)))
		return false;
	*kt_reg(regs, KT_ARCH_PC) = after;
	if (!nested)
		return stop(KT_REMOTE_SIGTRAP, kt_breakpoint_is_at(KT_FOR_GDB, address));
	/* libkt cannot debug itself, so this breakpoint is gone until the CPU leaves it. */
	kt_breakpoint_hide(address, true);
	return has_hidden_breakpoints = true;
}

static bool on_debug(struct kt_regs *regs, bool nested)
{
	const struct kt_arch_step *ours = way == KT_STEP_BY_TRAP ? &step : NULL;

	if (nested || kt_arch_debug_is_early(regs, ours)) {
		kt_arch_debug_ignore(regs);
		return true;
	}

	struct kt_debug_causes causes = kt_arch_debug_causes(ours);

	return causes.step && stop(KT_REMOTE_SIGTRAP, false) && !causes.kernel;
}

static bool handle(enum kt_trap trap, struct kt_regs *regs, bool nested)
{
	enum kt_remote_signal signal;

	if (trap == KT_TRAP_BREAKPOINT)
		return on_breakpoint(regs, nested);
	if (trap == KT_TRAP_DEBUG)
		return on_debug(regs, nested);
	if (nested)
		return trap != KT_TRAP_FAULT;
	if (trap != KT_TRAP_FAULT)
		return !(signal = kt_small_poll()) || stop(signal, false);
	if (way && way != KT_STEP_LONG)
		return !stop(0, false);
	/* A function that gdb calls returns to a breakpoint on the stack, which may not run. */
	return kt_breakpoint_is_at(KT_FOR_GDB, *kt_reg(regs, KT_ARCH_PC)) &&
	       stop(KT_REMOTE_SIGTRAP, true);
}

static bool on_trap(enum kt_trap trap, struct kt_regs *regs, uint64_t known_regs)
{
	return kt_enter_for(trap, regs, known_regs, handle);
}

void kt_gdb_enable_minimal(void)
{
	static const struct kt_debugger debugger = { on_trap, arm_cpu, arm_memory,
						     kt_breakpoint_lift_all, post_mortem };
	static _Alignas(16) char stack[KT_STOP_STACK_SIZE];

	if (!kt_stop_stack_top)
		kt_stop_stack_top = stack + sizeof(stack);
	kt_debugger = &debugger;
}

#endif
