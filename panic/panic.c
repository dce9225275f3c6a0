/* The panic path: who runs it, and its steps in order. */
#include <kt/panic.h>

#include "panic/cause.h"
#include "panic/config.h"
#include "panic/console.h"
#include "panic/core.h"
#include "panic/report.h"
#include "panic/small_core.h"
#include "stub/stop/debugger.h"
#include "stub/stop/stop.h"

struct kt_record kt_last_record;
bool kt_is_dying;

static bool after_trap(void)
{
	return kt_causes[kt_port_cpu()]->is_trap;
}

static void withdraw_breakpoints(void)
{
	if (kt_debugger)
		kt_debugger->withdraw();
}

static void build_record(void)
{
	kt_record_build(&kt_last_record);
}

static void persist_record(void)
{
	kt_port_persist(kt_last_record.bytes, kt_last_record.len);
}

static void print_message(void)
{
	kt_console_print("\npanic: %s\n", kt_cause_message(kt_port_cpu()));
}

static void print_record(void)
{
	kt_console_armour(&kt_last_record);
}

#if !KT_IS_SMALL
static void take_stackshot(void)
{
	if (kt_settings.take_stackshot)
		kt_settings.take_stackshot();
}

static void write_core(void)
{
	/* A core can take minutes, and whoever sees only silence resets the machine. */
	if (kt_settings.config.dump_buffer)
		kt_console_print("Writing the core\n");
	kt_console_print(
		"%s\n", kt_core_dump(&kt_last_record, after_trap(), kt_settings.config.dump_flags));
}
#else
static void write_core(void)
{
	kt_small_core_dump(&kt_last_record, after_trap());
}
#endif

static void announce_wait(void)
{
	if (kt_debugger)
		kt_console_print("Waiting for gdb\n");
}

static void wait_for_gdb(void)
{
	if (kt_debugger)
		kt_debugger->post_mortem(after_trap(), kt_cause_message);
}

static void halt(void)
{
	kt_port_halt(KT_HALT_PANIC);
}

/* The small profile tells a step by its number. */
#if KT_IS_SMALL
#define STEP(name, run) \
	{               \
		run     \
	}
#else
#define STEP(name, run)   \
	{                 \
		run, name \
	}
#endif

/* The message comes first, since a hook can hang; then the record, since a disk can. */
static const struct step {
	void (*run)(void);
#if !KT_IS_SMALL
	const char *name;
#endif
} steps[] = {
	STEP("removing breakpoints", withdraw_breakpoints),
	STEP("printing the message", print_message),
	STEP("building the record", build_record),
	STEP("flushing the record", persist_record),
	STEP("printing the record", print_record),
#if !KT_IS_SMALL
	STEP("printing the report", kt_console_report),
	STEP("taking a stackshot", take_stackshot),
#endif
	STEP("writing the core", write_core),
	STEP("printing", announce_wait),
	STEP("serving gdb", wait_for_gdb),
	STEP("halting", halt),
};

static void run_step(void *step)
{
	((const struct step *)step)->run();
}

static void report_step(void *step)
{
#if KT_IS_SMALL
	kt_console_print("\nPanic step %d faulted\n", (int)((const struct step *)step - steps));
#else
	kt_console_print("\nThe panic path faulted while %s\n", ((const struct step *)step)->name);
#endif
}

static KT_NORETURN void spin(void)
{
	for (;;)
		kt_arch_relax();
}

static void die(void *arg)
{
	(void)arg;
	kt_is_dying = true;
	for (const struct step *step = steps; step < steps + KT_COUNT(steps); step++)
		if (!kt_stop_try(run_step, (void *)step))
			kt_stop_try(report_step, (void *)step);
	spin();
}

void kt_panic_over(struct kt_cause *cause, struct kt_regs *regs, uint64_t known_regs)
{
	kt_arch_mask_interrupts();
	if (kt_stop_try_mark())
		kt_arch_abandon(kt_stop_try_mark());
	/* If this CPU faults on the way, it comes here again and keeps its first cause. */
	if (!kt_causes[kt_port_cpu()]) {
		kt_causes[kt_port_cpu()] = cause;
		if (!kt_stop_enter(regs, known_regs))
			kt_stop_show(regs, known_regs);
	}
	if (kt_stop_is_mine()) {
		if (kt_is_dying)
			spin();
		die(NULL);
	}
	/* Losing to another panic never returns. Losing to gdb does, when it resumes. */
	for (;;)
		kt_stop_world(die, NULL);
}

void kt_panic(const char *format, ...)
{
	struct kt_cause cause = { .format = format };
	struct kt_regs regs = { 0 };

	va_start(cause.args, format);
	kt_arch_capture(&regs);
	kt_panic_over(&cause, &regs, KT_REGS_SWITCHED);
}

void kt_panic_trap_partial(const struct kt_regs *regs, uint64_t known_regs, const char *format, ...)
{
	struct kt_cause cause = { .format = format, .is_trap = true };
	struct kt_regs copy = *regs;

	va_start(cause.args, format);
	kt_panic_over(&cause, &copy, known_regs);
}
