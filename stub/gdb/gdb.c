/* Turns traps into stops, and serves the debugger while each lasts. */
#include <kt/gdb.h>

#include <stdatomic.h>

#include "remote/server.h"
#include "stub/gdb/breakpoint.h"
#include "stub/gdb/resume.h"
#include "stub/gdb/target.h"
#include "stub/stop/debugger.h"

#ifndef KT_GDB_PACKET_SIZE
#define KT_GDB_PACKET_SIZE 4096
#endif

#define ACKNOWLEDGEMENT_SPINS 2000000

static struct kt_remote server;
static char packets[2 * KT_GDB_PACKET_SIZE];
static struct kt_gdb_kernel kernel;
static atomic_uint stops_served;

struct event {
	struct kt_remote_stop stop;
	uintptr_t resume_at; /* if not 0, the pc once this CPU has won the stop */
	enum kt_remote_outcome outcome;
};

static void answer(void *arg)
{
	struct event *event = arg;

	event->outcome = kt_remote_answer(&server);
}

/* Report the stop, and answer requests until one ends it. */
static void serve(struct event *event)
{
	uint64_t own = kt_gdb_target_stopped();

	if (!event->stop.thread)
		event->stop.thread = own;
	stops_served++;
	kt_remote_stopped(&server, event->stop);
	for (event->outcome = KT_REMOTE_STAY; event->outcome == KT_REMOTE_STAY;) {
		int byte;

		if (server.request_waits) {
			if (!kt_stop_try(answer, event))
				kt_remote_refuse(&server);
		} else if ((byte = kt_port_gdb_getc()) >= 0) {
			kt_remote_feed(&server, (uint8_t)byte);
		} else {
			kt_arch_relax();
		}
	}
}

/* If the machine is gone before gdb has acknowledged our last reply, gdb reports an error. */
static void await_acknowledgement(void)
{
	for (unsigned long spins = 0; spins < ACKNOWLEDGEMENT_SPINS && kt_port_gdb_getc() < 0;
	     spins++)
		kt_arch_relax();
}

static void withdraw(void)
{
	kt_breakpoint_lift_all();
	kt_resume_cancel_steps();
}

static void serve_living(void *arg)
{
	struct event *event = arg;

	kt_stop_end_holds();
	event->stop.thread = server.client_waits ? kt_resume_lone_tid() : 0;
	if (event->stop.thread && event->stop.at_breakpoint &&
	    event->stop.thread != kt_gdb_target_stopped()) {
		/* gdb believes that this thread is frozen, so it has to get past in silence. */
		kt_breakpoint_lift_all();
		return;
	}
	withdraw();
	if (event->resume_at)
		*kt_reg(kt_stop_cpu(kt_port_cpu())->regs, KT_ARCH_PC) = event->resume_at;
	serve(event);
	if (event->outcome == KT_REMOTE_KILL) {
		await_acknowledgement();
		kt_port_halt(KT_HALT_KILLED);
	}
	kt_breakpoint_plant_all();
}

/* A dead kernel cannot run, so resuming it reports the same stop again. */
static void post_mortem(bool after_trap)
{
	struct event event = { .stop.signal = after_trap ? KT_REMOTE_SIGSEGV : KT_REMOTE_SIGABRT };

	kernel.dead = true;
	while (event.outcome != KT_REMOTE_KILL)
		serve(&event);
	await_acknowledgement();
}

/* Read the line while the world runs, and return whether the client wants it stopped. Nobody
 * serves meanwhile: a CPU that stops the world first waits for this one to park. */
static bool poll_line(void)
{
	static atomic_uint busy;
	bool wanted = false;

	if (atomic_exchange(&busy, true))
		return false;
	for (int byte; !wanted && !server.request_waits && !kt_stop_is_asked() &&
		       (byte = kt_port_gdb_getc()) >= 0;)
		wanted = kt_remote_feed(&server, (uint8_t)byte);
	busy = false;
	return wanted;
}

/* An event that loses to another CPU's is dropped, if gdb heard of that one. A breakpoint is
 * dropped in any case, and simply hit again. */
static void stop_for(struct event event)
{
	for (unsigned before = stops_served; !kt_stop_world(serve_living, &event);)
		if (stops_served != before || event.stop.at_breakpoint)
			return;
}

/* A held CPU does this too: those that run may be spinning, deaf, on a lock that it holds. */
static void listen(void)
{
	if (!poll_line())
		return;
	/* A request means a new client, which takes SIGTRAP to mean that nothing happened. */
	stop_for((struct event){ .stop.signal = server.request_waits ? KT_REMOTE_SIGTRAP
								     : KT_REMOTE_SIGINT });
}

static bool on_breakpoint(struct kt_regs *regs, bool nested)
{
	uintptr_t address = kt_arch_breakpoint_address(regs);
	uintptr_t after = kt_arch_after_breakpoint(address);
	bool planted = kt_breakpoint_is_at(address);

	if (after && !planted && kt_arch_is_user_mode(regs))
		return false;
	if (nested) {
		/* libkt cannot debug itself. Give up the breakpoints until the next resume. */
		kt_breakpoint_lift_all();
		*kt_reg(regs, KT_ARCH_PC) = after && !planted ? after : address;
		return true;
	}
	*kt_reg(regs, KT_ARCH_PC) = address;
	/* With no breakpoint there now, gdb removed it while this CPU was on its way here. */
	if (after)
		stop_for((struct event){
			.stop = { .signal = KT_REMOTE_SIGTRAP, .at_breakpoint = planted },
			.resume_at = planted ? 0 : after,
		});
	return true;
}

static bool on_step(struct kt_regs *regs, bool nested)
{
	enum kt_step_end end = kt_resume_end_step(regs);

	if (end == KT_STEP_DONE && !nested)
		stop_for((struct event){ .stop.signal = KT_REMOTE_SIGTRAP });
	return end != KT_STEP_NOT_OURS;
}

/* A function that gdb calls returns to a breakpoint on the stack, which may not be executable. */
static bool on_fault(struct kt_regs *regs, bool nested)
{
	if (nested || !kt_breakpoint_is_at(*kt_reg(regs, KT_ARCH_PC)))
		return false;
	stop_for((struct event){ .stop = { .signal = KT_REMOTE_SIGTRAP, .at_breakpoint = true } });
	return true;
}

static bool on_trap(enum kt_trap trap, struct kt_regs *regs, bool nested)
{
	if (trap == KT_TRAP_BREAKPOINT)
		return on_breakpoint(regs, nested);
	if (trap == KT_TRAP_DEBUG)
		return on_step(regs, nested);
	if (trap == KT_TRAP_FAULT)
		return on_fault(regs, nested);
	if (!nested)
		listen();
	return true;
}

void kt_gdb_enable(void)
{
	static const struct kt_debugger debugger = { on_trap, withdraw, post_mortem };

	if (kt_debugger)
		return;
	kernel.while_held = listen;
	kt_remote_init(&server, &kt_gdb_target, &kt_arch_machine, &kernel, packets,
		       sizeof(packets));
	kt_debugger = &debugger;
}

void kt_gdb_break(void)
{
	if (kt_debugger)
		kt_arch_break();
}
