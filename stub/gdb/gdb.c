/* Turns traps into stops, and serves the debugger while each lasts. */
#include "stub/gdb/gdb.h"

#include "remote/code.h"
#include "stub/base/clock.h"
#include "stub/gdb/breakpoint.h"
#include "stub/gdb/line.h"
#include "stub/gdb/resume.h"
#include "stub/gdb/step.h"
#include "stub/stop/debugger.h"

#if !KT_IS_SMALL /* or see small.c */

KT_STUB_CODE;

#ifndef KT_GDB_PACKET_SIZE
#define KT_GDB_PACKET_SIZE 4096
#endif

_Static_assert(KT_GDB_PACKET_SIZE >= 1024 && KT_GDB_PACKET_SIZE <= 65536,
	       "KT_GDB_PACKET_SIZE must be from 1024 to 65536");

struct kt_gdb kt_gdb;

static atomic_uint stops_served;
static unsigned planted_for; /* whose breakpoints go into memory after this stop */
static bool has_hidden_breakpoints[KT_MAX_CPUS];

struct event {
	struct kt_remote_stop stop;
	bool recurs;         /* if it is dropped, as a breakpoint does */
	uintptr_t resume_at; /* if not 0, the pc once this CPU has won the stop */

	/* If this is set, gdb hears of the event only if that step cannot be taken. */
	enum kt_step_purpose step;
	enum kt_step_purpose ended; /* the step that this trap has ended */
	bool after_fault;
	struct kt_step_range range;
};

/* ---- With the world stopped */

static void answer(void *outcome)
{
	*(enum kt_remote_outcome *)outcome = kt_remote_answer(&kt_gdb.server);
}

/* A request means a new client, which takes SIGTRAP to mean that nothing happened. */
static enum kt_remote_signal asked_signal(void)
{
	return kt_gdb.server.request_waits ? KT_REMOTE_SIGTRAP : KT_REMOTE_SIGINT;
}

static enum kt_remote_outcome await_client(unsigned round)
{
	if (kt_gdb.lease && kt_gdb.lease->has_run_out(round))
		return KT_REMOTE_DETACH;
	kt_line_idle(round);
	return KT_REMOTE_STAY;
}

/* Report the stop, and answer requests until one ends it. Returns whether that was a kill. */
static bool serve(struct kt_remote_stop *stop)
{
	enum kt_remote_outcome outcome = KT_REMOTE_STAY;
	uint64_t own = kt_gdb_target_stopped();

	if (!stop->thread)
		stop->thread = own;
	stops_served++;
	kt_gdb.server.client_waits &= !kt_gdb.prompt_waits;
	kt_remote_stopped(&kt_gdb.server, stop);
	for (unsigned idle = 0; outcome == KT_REMOTE_STAY;) {
		unsigned round = idle;
		int byte;

		idle = 0;
		if (kt_gdb.prompt_waits)
			outcome = kt_gdb.prompt();
		else if (!kt_gdb.server.request_waits && (byte = kt_port_gdb_getc()) >= 0)
			kt_line_take((uint8_t)byte, true);
		else if (!kt_gdb.server.request_waits)
			outcome = await_client(idle = round + 1);
		else if (!kt_stop_try(answer, &outcome))
			kt_remote_refuse(&kt_gdb.server);
	}
	/* If the machine is gone before gdb has acknowledged our last reply, gdb reports an error.
	 */
	if (outcome == KT_REMOTE_KILL)
		kt_line_finish();
	return outcome == KT_REMOTE_KILL;
}

/* To pass a breakpoint this CPU steps alone, so that no other can slip by while it is lifted. */
static bool step_quietly(const struct event *event)
{
	unsigned cpu = kt_port_cpu();
	enum kt_step_way way = kt_step_begin(cpu, event->step, &event->range, event->after_fault);

	if (way == KT_STEP_LONG)
		kt_stop_end_holds();
	if (way && event->step == KT_STEP_IS_TO_PASS) {
		planted_for = KT_FOR_CPU + cpu;
		kt_stop_go_alone();
	}
	return way;
}

static void serve_living(void *arg)
{
	struct event *event = arg;

	kt_step_sweep(kt_port_cpu());
	if (event->ended && kt_step_goes_on(kt_port_cpu()))
		event->step = event->ended;
	/* Quiet steps may go on for ever with interrupts masked, so the line is read between them.
	 */
	if (event->step && kt_line_poll() && !event->after_fault)
		event->stop = (struct kt_remote_stop){ .signal = asked_signal() };
	else if ((event->step && step_quietly(event)) || !event->stop.signal)
		return;

	uint64_t began = kt_stop_time_ns();

	event->stop.thread = kt_gdb.server.client_waits ? kt_resume_lone_tid() : 0;
	if (kt_resume_is_stranger())
		event->stop.reason = NULL;
	kt_stop_end_holds();
	kt_step_cancel_all();
	if (event->resume_at)
		*kt_reg(kt_stop_cpu(kt_port_cpu())->regs, KT_ARCH_PC) = event->resume_at;
	if (serve(&event->stop))
		kt_port_halt(KT_HALT_KILLED);

	uint64_t ended = kt_stop_time_ns();

	if (ended == KT_NO_TIME || ended < began)
		return;
	if (kt_gdb.record_stop)
		kt_gdb.record_stop(began, ended);
	if (kt_forgive_stop)
		kt_forgive_stop(ended - began);
	kt_port_resumed(ended - began);
}

static void tell_of_panic(const char *message)
{
	static const char news[] = "The kernel has panicked: ";

	if (kt_gdb.server.client_waits && kt_line_print(news, sizeof(news) - 1)) {
		kt_line_print(message, kt_text_len(message, UINT16_MAX));
		kt_line_print("\n", 1);
	}
}

/* A dead kernel cannot run, so resuming it reports the same stop again. */
static void post_mortem(bool after_trap, const char *(*message_of)(unsigned cpu))
{
	struct kt_remote_stop stop = { .signal = after_trap ? KT_REMOTE_SIGSEGV : KT_REMOTE_SIGABRT,
				       .thread = kt_gdb.server.client_waits ? kt_resume_lone_tid()
									    : 0 };

	kt_gdb.dead = true;
	for (bool is_killed = false; !is_killed; stop.thread = 0) {
		tell_of_panic(message_of(kt_port_cpu()));
		is_killed = serve(&stop);
	}
}

static void arm_memory(bool on)
{
	if (on)
		kt_breakpoint_plant(planted_for);
	else
		kt_breakpoint_lift_all();
	planted_for = KT_FOR_ANYONE;
}

/* ---- In a trap */

static void arm_cpu(bool on)
{
	bool *has_hidden = &has_hidden_breakpoints[kt_port_cpu()];

	if (on && *has_hidden) {
		*has_hidden = false;
		kt_breakpoint_hide(KT_ANYWHERE, false);
	}
	if (kt_gdb.hardware)
		kt_gdb.hardware->arm_cpu(on);
	kt_step_arm_cpu(on);
}

/* An event that loses to another CPU's is dropped, if gdb heard of that one or if it recurs. A
 * watchpoint's is kept for as long as the watchpoint is. */
static void stop_for(struct event *event)
{
	for (unsigned before = stops_served; !kt_stop_world(serve_living, event);)
		if (event->recurs ||
		    (stops_served != before &&
		     !(event->stop.address && kt_gdb.hardware->is_set(&event->stop))))
			return;
}

/* Nobody serves while this reads the line: a CPU that stops the world first waits for this one to
 * park. A held CPU listens too, as those that run may be spinning, deaf, on a lock that it holds.
 */
void kt_gdb_listen(void)
{
	if (atomic_exchange(&kt_gdb.line_is_busy, true))
		return;

	bool wanted = kt_line_poll();

	kt_gdb.line_is_busy = false;
	if (wanted)
		stop_for(&(struct event){ .stop.signal = asked_signal() });
}

/* Returns whether the trap ended a step. */
static bool end_step(enum kt_trap trap, struct kt_regs *regs)
{
	struct event event = { .after_fault = trap == KT_TRAP_FAULT };
	enum kt_step_purpose purpose = kt_step_end(trap, regs, &event.range);
	uintptr_t pc = *kt_reg(regs, KT_ARCH_PC);

	if (purpose == KT_STEP_IS_FOR_GDB) {
		/* The kernel handles the fault, and the instruction is then stepped again. */
		if (event.after_fault && !event.range.end)
			event.range = (struct kt_step_range){ pc, pc + 1 };
		event.stop.signal = event.after_fault ? 0 : KT_REMOTE_SIGTRAP;
		if (event.after_fault || (pc >= event.range.start && pc < event.range.end &&
					  !kt_breakpoint_is_at(KT_FOR_GDB, pc)))
			event.step = purpose;
	}
	event.ended = purpose;
	if (purpose >= KT_STEP_IS_FOR_GDB)
		stop_for(&event);
	return purpose;
}

static bool on_breakpoint(enum kt_trap trap, struct kt_regs *regs, bool nested)
{
	uintptr_t *pc = kt_reg(regs, KT_ARCH_PC), address = kt_arch_breakpoint_address(regs);
	uintptr_t after = kt_arch_after_breakpoint(address);
	bool planted = kt_breakpoint_is_at(KT_FOR_ANYONE, address);
	struct event event = { .stop.signal = KT_REMOTE_SIGTRAP, .recurs = true };

	if (after && !planted && kt_arch_is_user_mode(regs))
		return false;
	*pc = address;
	if (nested) {
		/* libkt cannot debug itself, so this breakpoint is gone until this CPU leaves it.
		 * The others stay, for the CPUs that are running. */
		has_hidden_breakpoints[kt_port_cpu()] = true;
		kt_breakpoint_hide(address, true);
		*pc = after && !planted ? after : address;
		return true;
	}
	/* With no breakpoint there now, it was removed while this CPU was on its way here. */
	if ((planted && end_step(trap, regs)) || !after)
		return true;
	if (!planted)
		event.resume_at = after;
	else if (kt_breakpoint_is_at(KT_FOR_GDB, address))
		event.stop.reason = "swbreak";
	if (planted && (!event.stop.reason || kt_resume_is_stranger()))
		event.stop.signal = 0;
	if (planted &&
	    (!event.stop.signal || (kt_gdb.condition_holds && !kt_gdb.condition_holds(regs))))
		event.step = KT_STEP_IS_TO_PASS;
	stop_for(&event);
	return true;
}

/* One trap may have causes of ours and of the kernel's. What libkt itself does is nobody's hit. */
static bool on_debug(struct kt_regs *regs, bool nested)
{
	const struct kt_arch_step *step = kt_step_by_trap();
	struct event event = { .stop.signal = KT_REMOTE_SIGTRAP };

	if (nested || kt_arch_debug_is_early(regs, step)) {
		kt_arch_debug_ignore(regs);
		return true;
	}

	bool is_point = kt_gdb.hardware && kt_gdb.hardware->hit(regs, step, &event.stop);
	struct kt_debug_causes causes = kt_arch_debug_causes(step);
	bool is_ours = (is_point || causes.step) && !causes.kernel;

	if (event.stop.reason) {
		kt_step_end(KT_TRAP_DEBUG, regs, &event.range);
		stop_for(&event);
	} else if (causes.step || !is_ours) {
		end_step(causes.step ? KT_TRAP_DEBUG : KT_TRAP_FAULT, regs);
	}
	return is_ours;
}

/* A function that gdb calls returns to a breakpoint on the stack, which may not be executable. */
static bool on_fault(struct kt_regs *regs)
{
	if (end_step(KT_TRAP_FAULT, regs) ||
	    !kt_breakpoint_is_at(KT_FOR_GDB, *kt_reg(regs, KT_ARCH_PC)))
		return false;
	stop_for(&(struct event){ .stop = { .signal = KT_REMOTE_SIGTRAP, .reason = "swbreak" },
				  .recurs = true });
	return true;
}

static bool on_trap(enum kt_trap trap, struct kt_regs *regs, bool nested)
{
	if (trap == KT_TRAP_BREAKPOINT)
		return on_breakpoint(trap, regs, nested);
	if (trap == KT_TRAP_DEBUG)
		return on_debug(regs, nested);
	if (trap == KT_TRAP_FAULT)
		return !nested && on_fault(regs);
	if (!nested)
		kt_gdb_listen();
	return true;
}

static void withdraw(void)
{
	kt_breakpoint_lift_all();
	kt_step_cancel_all();
}

void kt_gdb_enable_minimal(void)
{
	static const struct kt_debugger debugger = { on_trap, arm_cpu, arm_memory, withdraw,
						     post_mortem };
	static char packets[2 * KT_GDB_PACKET_SIZE];

	kt_remote_init(&kt_gdb.server, &kt_gdb_target, &kt_arch_machine, NULL, packets,
		       sizeof(packets));
	if (!kt_gdb.line_is_reliable)
		kt_remote_expect_noise(&kt_gdb.server);
	kt_debugger = &debugger;
}

#endif
