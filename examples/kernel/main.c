/* Boot. The command line is these words, with image last:
 *
 *	scenario=NAME cpus=N [gdb=on|wait] [line=shared] [line=noisy]
 *	[dump=minimal] [dump=compressed] [dump=console] [line=virtio|udp] [dump=udp|flash]
 *	[SYSCTL=VALUE...] [image=PATH]
 */
#include <kt/entry.h>
#include <kt/gdb.h>
#include <kt/log.h>
#include <kt/monitor.h>
#include <kt/panic.h>
#include <kt/sysctl.h>

#include "console.h"
#include "memory.h"
#include "probes.h"
#include "recorder.h"
#include "scenario.h"
#include "thread.h"
#include "transports.h"
#include "trap.h"
#include "workload.h"

#define RELEASE "libkt example 1.0"
#define LOG_SIZE (32 * 1024UL)
#define DUMP_BUFFER_SIZE (68 * 1024UL)

/* What follows `key` in the command line, or "". */
static const char *option(const char *line, const char *key)
{
	for (const char *word = line; *word; word++) {
		size_t len = 0;

		while (key[len] && word[len] == key[len])
			len++;
		if (!key[len] && (word == line || word[-1] == ' '))
			return word + len;
	}
	return "";
}

static bool has(const char *line, const char *word)
{
	return *option(line, word) == ' ';
}

static size_t word_len(const char *word)
{
	size_t len = 0;

	while (word[len] && word[len] != ' ')
		len++;
	return len;
}

static unsigned cpus_wanted(const char *command_line)
{
	unsigned count = 0;

	for (const char *at = option(command_line, "cpus="); *at >= '0' && *at <= '9'; at++)
		count = count * 10 + (unsigned)(*at - '0');
	return !count ? 1 : count < MAX_CPUS ? count : MAX_CPUS;
}

static void diagnostics_init(const char *command_line)
{
	struct kt_panic_config config = {
		.release = RELEASE,
		.image_path = option(command_line, "image="),
		.build_id_note = build_id_note,
		.record_buffer = kept_start,
		.record_size = KEPT_SIZE,
		.dump_buffer = memory_alloc(DUMP_BUFFER_SIZE, 0),
		.dump_size = DUMP_BUFFER_SIZE,
		.percpu_start = (uintptr_t)percpu_start,
		.percpu_size = (uintptr_t)percpu_end - (uintptr_t)percpu_start,
		.percpu_offsets = percpu_offsets,
		.dump_flags = (has(command_line, "dump=minimal") ? KT_DUMP_MINIMAL : 0) |
			      (has(command_line, "dump=compressed") ? KT_DUMP_COMPRESSED : 0) |
			      (has(command_line, "dump=console") ? KT_DUMP_TO_CONSOLE : 0),
	};

	if (kt_log_init(memory_alloc(LOG_SIZE, 0), LOG_SIZE) || kt_panic_init(&config))
		kt_panic("libkt refused its configuration");
}

/* A real kernel would store the record, and go on. */
static void report_last_panic(void)
{
	static const char news[] = "The last boot panicked\n";

	if (!kt_panic_fetch(NULL, 0))
		return;
	console_write(news, sizeof(news) - 1);
	kt_panic_print_kept();
	kt_panic_clear();
	if (kt_panic_fetch(NULL, 0))
		kt_panic("the last boot's record is still there");
	board_power_off();
}

static void debugger_init(const char *command_line)
{
	kt_monitor_enable();
	kt_monitor_add(&kt_command_log);
	kt_monitor_add(&kt_command_trace);
	kt_monitor_add(&kt_command_sysctl);
	kt_monitor_add(&kt_command_stackshot);
	kt_monitor_add(&kt_command_dump);
	if (gdb_transport && kt_gdb_enable_on(gdb_transport, NULL))
		kt_panic("libkt refused the debugger's transport");
	if (gdb_transport)
		return;
	/* QEMU's socket is reliable. On a real UART, pass NULL. */
	kt_gdb_enable(
		&(struct kt_gdb_config){ .line_is_reliable = !has(command_line, "line=noisy") });
}

static void cpu_init(void)
{
	unsigned cpu = cpus_online;
	void *copy = memory_alloc((uintptr_t)percpu_end - (uintptr_t)percpu_start, 0);

	memory_mark(copy, KT_PAGE_ESSENTIAL);
	percpu_offsets[cpu] = (uintptr_t)copy - (uintptr_t)percpu_start;
	board_cpu_init(cpu, memory_alloc_stack(0));
#ifndef SMALL_BOARD
	kt_entry_set_stack(memory_alloc(STACK_SIZE, 0), STACK_SIZE);
#endif
	thread_become_idle();
	kt_log(KT_LOG_INFO, "cpu %u is online", cpu);
	cpus_online++;
}

static KT_NORETURN void idle_loop(void)
{
	for (;;)
		board_idle();
}

void kernel_cpu_main(void)
{
	cpu_init();
	idle_loop();
}

void kernel_main(const char *command_line)
{
	const char *scenario = option(command_line, "scenario=");
	const char *gdb = option(command_line, "gdb=");

	memory_init();
	board_init();
	console_is_shared = has(command_line, "line=shared");
	diagnostics_init(command_line);
	report_last_panic();
	transports_init(
		(struct transport_choice){ .line_is_virtio = has(command_line, "line=virtio"),
					   .line_is_udp = has(command_line, "line=udp"),
					   .dumps_to_udp = has(command_line, "dump=udp"),
					   .dumps_to_flash = has(command_line, "dump=flash") });
	kt_log(KT_LOG_NOTICE, RELEASE " is booting");
	thread_init(cpus_wanted(command_line));
	cpu_init();
	recorder_init(cpus_wanted(command_line));
#if defined(SHADOW_MODE) || defined(COVERAGE)
	sanitize_init();
#endif
	for (unsigned cpu = 1; cpu < cpus_wanted(command_line); cpu++) {
		board_cpu_start(cpu, memory_alloc_stack(0));
		while (cpus_online == cpu)
			board_relax();
	}
	if (kt_sysctl_register_static())
		kt_panic("a sysctl is ill-defined");
	kt_sysctl_apply(command_line);
	awaits_first_stop = *gdb == 'w';
	if (*gdb) {
#ifndef SMALL_BOARD
		probes_init(cpus_wanted(command_line));
#endif
		debugger_init(command_line);
	}
	if (*gdb == 'w') {
		static const char news[] = "Stopped for the debugger\n";

		console_write(news, sizeof(news) - 1);
		kt_gdb_break();
	}

	thread_start("logger", console_logger);
	workload_start();
	scenario_start(scenario, word_len(scenario));
	idle_loop();
}
