#include "trap.h"

#include <kt/panic.h>
#include <kt/probe.h>
#include <kt/sample.h>
#include <kt/stackshot.h>

#include "syscall.h"
#include "thread.h"

#define PAGE_FAULT "page fault: %s address 0x%lx"
#define OTHER "unexpected trap %lu, error code 0x%lx"

_Atomic bool awaits_first_stop;

static NO_BREAK void leave_user_mode(struct kt_regs *regs)
{
	struct thread *self = this_cpu(current_thread);

	board_float_save(&self->float_regs);
	self->user_regs = regs;
}

static NO_BREAK void return_to_user_mode(void)
{
	struct thread *self = this_cpu(current_thread);

	self->user_regs = NULL;
	board_float_load(&self->float_regs);
}

/* The timer stands still meanwhile. If a tick were due at every resume, a breakpoint on the way
 * out of its handler would keep the interrupted code from ever running. */
NO_BREAK void kernel_debug_trap(enum kt_trap trap, struct kt_regs *regs, bool from_user)
{
	uint32_t until_tick = board_timer_set(0);

	if (from_user)
		leave_user_mode(regs);
	if (!kt_trap(trap, regs))
		kt_panic_trap(regs, "a debug trap that is not the debugger's");
	awaits_first_stop = false;
	if (from_user)
		return_to_user_mode();
	/* With nothing left, the tick may have been cancelled just as it came due. */
	board_timer_set(until_tick ? until_tick : TICK_NS);
}

static KT_NORETURN void kill_task(const struct kt_regs *regs, const struct trap *trap)
{
	if (trap->kind == TRAP_PAGE_FAULT)
		kt_corpse(regs, PAGE_FAULT, trap->access, trap->address);
	else if (trap->text)
		kt_corpse(regs, "%s", trap->text);
	else
		kt_corpse(regs, OTHER, trap->number, trap->code);
	thread_exit();
}

static KT_NORETURN void fatal(const struct kt_regs *regs, const struct trap *trap)
{
	if (trap->kind == TRAP_PAGE_FAULT)
		kt_panic_trap(regs, PAGE_FAULT, trap->access, trap->address);
	if (trap->kind == TRAP_STACK_OVERFLOW)
		kt_panic_trap(regs, "stack overflow into the guard page at 0x%lx", trap->address);
	kt_panic_trap(regs, OTHER, trap->number, trap->code);
}

void kernel_trap(struct kt_regs *regs, const struct trap *trap)
{
	if (trap->kind > TRAP_SYSCALL && kt_trap(KT_TRAP_FAULT, regs))
		return;
	if (trap->from_user)
		leave_user_mode(regs);
	board_debug_traps_on();
	if (trap->from_user)
		kt_account_cross(KT_SYSTEM_NS);
	if (trap->kind == TRAP_TIMER) {
		board_timer_set(TICK_NS);
		kt_sample_timer(regs);
		kt_probe_timer(regs);
		thread_tick();
		/* Last, since gdb may set up a step, which the return from this trap must begin. */
		board_go_deaf();
		if (!awaits_first_stop)
			kt_trap(KT_TRAP_GDB_INPUT, regs);
	} else if (trap->kind == TRAP_SYSCALL) {
		uintptr_t *const *args = trap->args;

		board_interrupts_restore(true);
		*trap->result = (uintptr_t)syscall_dispatch(*args[0], *args[1], *args[2]);
		board_interrupts_off();
	} else if (trap->from_user) {
		kill_task(regs, trap);
	} else {
		fatal(regs, trap);
	}
	if (trap->from_user) {
		kt_account_cross(KT_USER_NS);
		return_to_user_mode();
	}
}
