/* The checks in order, and what is printed of each. */
#include "stub/selftest/selftest.h"

#include <kt/selftest.h>

#include "remote/code.h"
#include "stub/base/format.h"
#include "stub/stop/debugger.h"
#include "stub/stop/timeout.h"

#if !KT_IS_SMALL

KT_STUB_CODE;

enum check_id {
	STOPS,
	READ,
	PATCH,
	BREAKPOINT,
	REFUSALS,
	STEP,
	WATCHPOINT,
	FAULT,
	THREADS,
	LINE,
	INPUT,
	REGIONS,
	DUMP_DEVICE,
	CHECK_COUNT,
};

#define NEEDS(id) (1U << (id))

/* A check runs only if those that it needs have passed, so that one fault gets one blame. */
static const struct check {
	const char *name, *suspect;
	enum kt_verdict (*run)(void);
	unsigned needs;
	void (*prepare)(void); /* runs first, with the world running */
} checks[CHECK_COUNT] = {
	[STOPS] = { "stopping each CPU", "kt_port_cpu, kt_port_cpu_interrupt and its handler",
		    kt_check_stops, 0, kt_prepare_stops },
	[READ] = { "reading memory", "kt_port_read", kt_check_read, 0, NULL },
	[PATCH] = { "patching text", "kt_port_write", kt_check_patch, NEEDS(READ), NULL },
	[BREAKPOINT] = { "a breakpoint", "the handler that passes KT_TRAP_BREAKPOINT",
			 kt_check_breakpoint, 0, NULL },
	[REFUSALS] = { "refusing fatal breakpoints", "kt_port_can_break", kt_check_refusals,
		       NEEDS(READ) | NEEDS(BREAKPOINT), NULL },
	[STEP] = { "a step", "the handler that passes KT_TRAP_DEBUG", kt_check_step,
		   NEEDS(PATCH) | NEEDS(BREAKPOINT), NULL },
	[WATCHPOINT] = { "a watchpoint", "the handler that passes KT_TRAP_DEBUG",
			 kt_check_watchpoint, NEEDS(STEP), kt_prepare_watchpoint },
	[FAULT] = { "surviving a fault", "the handler that passes KT_TRAP_FAULT", kt_check_fault,
		    NEEDS(BREAKPOINT), NULL },
	[THREADS] = { "listing threads", "kt_port_thread_next and kt_port_thread_describe",
		      kt_check_threads, NEEDS(READ), NULL },
	[LINE] = { "the debugger's line",
		   "kt_port_gdb_getc and kt_port_gdb_putc, which must not wait", kt_check_line, 0,
		   NULL },
	[INPUT] = { "listening for gdb", "the handler that passes KT_TRAP_GDB_INPUT",
		    kt_check_input, NEEDS(LINE), kt_prepare_input },
	[REGIONS] = { "the core's regions", "kt_port_dump_region", kt_check_regions, 0, NULL },
	[DUMP_DEVICE] = { "the dump device", "kt_port_dump_write", kt_check_dump_device, 0, NULL },
};

static enum kt_verdict verdicts[CHECK_COUNT];
static char words[256];

static KT_PRINTF(1, 2) void say(const char *format, ...)
{
	static char line[sizeof(words) + 64];
	va_list args;

	va_start(args, format);
	size_t len = kt_vformat(line, sizeof(line), format, args);
	va_end(args);

	if (kt_port_console_write)
		kt_port_console_write(line, len);
	for (size_t i = 0; !kt_port_console_write && kt_port_gdb_putc && i < len; i++) {
		if (line[i] == '\n')
			kt_port_gdb_putc('\r');
		kt_port_gdb_putc((uint8_t)line[i]);
	}
}

enum kt_verdict kt_verdict(enum kt_verdict verdict, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	kt_vformat(words, sizeof(words), format, args);
	va_end(args);
	return verdict;
}

void kt_selftest_wait(const _Atomic bool *flag, uint64_t ns)
{
	struct kt_deadline deadline = { .limit_ns = ns, .poll_ns = 20 };

	while (!(flag && *flag) && !kt_deadline_passed(&deadline, kt_port_time_ns()))
		kt_arch_relax();
}

void kt_selftest_stopped(void (*run)(void *), void *arg)
{
	uintptr_t interrupts = kt_arch_mask_interrupts();
	struct kt_regs regs = { 0 };

	kt_arch_capture(&regs);
	kt_stop_enter(&regs, KT_REGS_SWITCHED);
	while (!kt_stop_world(run, arg))
		;
	kt_stop_leave();
	kt_arch_restore_interrupts(interrupts);
}

/* ---- The self-test stands in for the debugger, and passes on what is not its own. */

static const struct kt_debugger *displaced;

static bool on_trap(enum kt_trap trap, struct kt_regs *regs, bool nested)
{
	if (trap == KT_TRAP_GDB_INPUT)
		kt_input_was_offered = true;
	else if (kt_stop_is_mine() && kt_trial_trap(trap, regs))
		return true;
	return displaced && displaced->trap(trap, regs, nested);
}

static void arm_cpu(bool on)
{
	if (displaced)
		displaced->arm_cpu(on);
}

static void arm_memory(bool on)
{
	if (displaced)
		displaced->arm_memory(on);
}

/* A panic calls this first, and so never asks the stand-in for a post-mortem. */
static void withdraw(void)
{
	kt_debugger = displaced;
	if (displaced)
		displaced->withdraw();
}

static const struct kt_debugger stand_in = { on_trap, arm_cpu, arm_memory, withdraw, NULL };

/* ---- One check. Its verdict is printed in a stop, so that no other CPU garbles it. */

static void announce(const struct check *check)
{
	say("selftest: trying %s (if it ends here, look at %s)\n", check->name, check->suspect);
}

static const struct check *unmet_need(const struct check *check)
{
	for (unsigned id = 0; id < CHECK_COUNT; id++)
		if (check->needs & NEEDS(id) && verdicts[id] != KT_PASSED)
			return &checks[id];
	return NULL;
}

static void attempt(void *id)
{
	verdicts[*(unsigned *)id] = checks[*(unsigned *)id].run();
}

static void judge(void *id)
{
	static const char *const names[] = { "ok", "FAILED", "not tried" };
	const struct check *check = &checks[*(unsigned *)id], *need = unmet_need(check);
	enum kt_verdict *verdict = &verdicts[*(unsigned *)id];

	if (need) {
		*verdict = kt_verdict(KT_NOT_TRIED, "it depends on %s", need->name);
	} else {
		if (!check->prepare)
			announce(check);
		*verdict = kt_if_it_faults("it faulted or panicked. Look at %s", check->suspect);
		kt_stop_try(attempt, id);
		kt_trial_end();
	}
	say("selftest: %s: %s: %s\n", check->name, names[*verdict], words);
}

static void sum_up(void *counts)
{
	const unsigned *of = counts;

	say("selftest: %u ok, %u failed, %u not tried\n", of[KT_PASSED], of[KT_FAILED],
	    of[KT_NOT_TRIED]);
}

unsigned kt_selftest(void)
{
	unsigned counts[KT_NOT_TRIED + 1] = { 0 };

	say("selftest: starting (if it ends here, look at kt_port_cpu)\n");
	/* libkt indexes its arrays by this. */
	if (kt_port_cpu() >= KT_MAX_CPUS) {
		say("selftest: %s: FAILED: kt_port_cpu returned %u, which is not below KT_MAX_CPUS, "
		    "%u. Nothing else can be tried\n",
		    checks[STOPS].name, kt_port_cpu(), KT_MAX_CPUS);
		return 1;
	}
	displaced = kt_debugger;
	kt_debugger = &stand_in;
	for (unsigned id = 0; id < CHECK_COUNT; id++) {
		if (checks[id].prepare && !unmet_need(&checks[id])) {
			announce(&checks[id]);
			checks[id].prepare();
		}
		kt_selftest_stopped(judge, &id);
		counts[verdicts[id]]++;
	}
	kt_debugger = displaced;
	kt_selftest_stopped(sum_up, counts);
	return counts[KT_FAILED];
}

#endif
