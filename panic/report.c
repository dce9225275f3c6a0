#include "panic/report.h"

#include "panic/cause.h"
#include "panic/config.h"
#include "panic/console.h"
#include "panic/stack.h"
#include "stub/log/log.h"
#include "stub/stop/threads.h"

#if !KT_IS_SMALL

#define LOG_TAIL_LINES 5

static void print_kernel(void *arg)
{
	(void)arg;
	kt_console_print("Kernel: %s", *kt_settings.release ? kt_settings.release : "unnamed");
	for (size_t i = 0; i < kt_settings.build_id_len && i < KT_BUILD_ID_MAX; i++)
		kt_console_print("%s%02x", i ? "" : ", build id ", kt_settings.build_id[i]);
	if (kt_settings.config.load_offset)
		kt_console_print(", loaded at offset %#llx",
				 (unsigned long long)kt_settings.config.load_offset);
	kt_console_print("\n");
}

static void print_log_tail(void *arg)
{
	struct kt_log_reader reader = { 0 };
	struct kt_log_line line;
	size_t lines = kt_log_seek_tail(&reader, LOG_TAIL_LINES);

	(void)arg;
	if (lines)
		kt_console_print("Last log lines:\n");
	for (; lines && kt_log_read_stopped(&reader, &line); lines--)
		kt_console_print("  %s%s%s\n", line.subsystem ? line.subsystem : "",
				 line.subsystem ? ": " : "", line.text);
}

static void print_word(uintptr_t word)
{
	kt_console_print(" %0*lx", (int)sizeof(word) * 2, (unsigned long)word);
}

static void print_cpu(void *arg)
{
	struct kt_thread_walk *walk = arg;
	struct kt_thread *thread = &walk->thread;
	const char *message = kt_cause_message(walk->cpu);
	struct kt_stack stack = kt_kernel_stack(walk);
	uint64_t pcs[KT_FRAMES_MAX];
	bool cut;
	unsigned shown = 0;

	kt_console_print("CPU %u", (unsigned)walk->cpu);
	if (walk->flags & KT_THREAD_IS_SILENT) {
		kt_console_print(" did not answer\n");
		return;
	}
	if (!(walk->flags & KT_THREAD_IS_CPU))
		kt_console_print(", thread %u \"%.*s\"", (unsigned)thread->tid, KT_THREAD_NAME_SIZE,
				 thread->name);
	if (message)
		kt_console_print(", panicked: %s", message);
	for (size_t slot = 0; slot < KT_ARCH_SLOTS; slot++) {
		if (thread->known_regs >> slot & 1) {
			kt_console_print("%s%8s", shown++ % 3 ? "" : "\n", kt_arch_reg_name(slot));
			print_word(*kt_reg(&thread->regs, slot));
		}
	}
	for (size_t i = 0, count = kt_stack_walk(&stack, pcs, KT_FRAMES_MAX, &cut); i < count;
	     i++) {
		if (i % 4 == 0)
			kt_console_print("\n%8s", i ? "" : "stack");
		print_word((uintptr_t)pcs[i]);
	}
	kt_console_print("%s\n", cut || (KT_ARCH_SAVES_STACKS && stack.exists) ? " ..." : "");
}

/* The CPU that panicked comes last, so that it is what stays on a screen. */
void kt_console_report(void)
{
	struct kt_thread_walk first = { 0 };

	kt_stop_try(print_log_tail, NULL);
	kt_threads_next_on_cpu(&first);
	for (struct kt_thread_walk other = first; kt_threads_next_on_cpu(&other);)
		kt_stop_try(print_cpu, &other);
	kt_stop_try(print_cpu, &first);
	kt_stop_try(print_kernel, NULL);
}

#endif
