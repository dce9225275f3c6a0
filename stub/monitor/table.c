/* The table of commands, and those that need no other facility. */
#include "stub/base/format.h"
#include "stub/monitor/monitor.h"
#include "stub/stop/threads.h"

#define MAX_PRINTED 400

static kt_monitor_sink_fn *sink;
static bool has_had_enough;

bool kt_monitor_print(const char *format, ...)
{
	static char text[MAX_PRINTED + 1];
	va_list args;

	va_start(args, format);
	size_t len = kt_vformat(text, sizeof(text), format, args);
	va_end(args);
	if (sink && !has_had_enough)
		has_had_enough = !sink(text, len);
	return sink && !has_had_enough;
}

bool kt_monitor_accept(const char **args, const char *word)
{
	const char *at = *args;

	while (*word)
		if (*at++ != *word++)
			return false;
	if (*at && *at != ' ' && *at != '/')
		return false;
	while (*at == ' ')
		at++;
	*args = at;
	return true;
}

size_t kt_monitor_count(const char *args, size_t usual)
{
	const char *end = args;
	int count = *args == '*' ? 0 : kt_scan_count(&end);

	if (*args && (*end || !count))
		kt_monitor_print("\"%s\" is not a count\n", args);
	return !*args ? usual : *end ? 0 : (size_t)count;
}

static void help(const char *args)
{
	(void)args;
	for (const struct kt_command *command = kt_commands; command; command = command->next)
		kt_monitor_print("%-9s %-16s %s\n", command->name,
				 command->usage ? command->usage : "",
				 command->summary ? command->summary : "");
}

static void threads(const char *args)
{
	struct kt_thread_walk walk = { 0 };

	(void)args;
	for (bool more = kt_monitor_print("  TID   PID CPU STATE         PC               NAME\n");
	     more && kt_threads_next(&walk);) {
		struct kt_thread *thread = &walk.thread;
		char cpu[8] = "-", pc[20] = "-";

		if (walk.cpu != KT_NO_CPU)
			kt_format(cpu, sizeof(cpu), "%u", (unsigned)walk.cpu);
		if (thread->known_regs >> KT_ARCH_PC & 1)
			kt_format(pc, sizeof(pc), "%lx",
				  (unsigned long)*kt_reg(&thread->regs, KT_ARCH_PC));
		more = kt_monitor_print("%5u %5u %3s %-13s %-16s %.*s\n", (unsigned)thread->tid,
					(unsigned)thread->pid, cpu,
					walk.flags & KT_THREAD_IS_SILENT
						? "not answering"
						: kt_thread_state_name(thread->state),
					pc, KT_THREAD_NAME_SIZE, thread->name);
	}
	if (walk.damaged)
		kt_monitor_print("The list of threads is corrupt, so some are missing\n");
}

static void reboot(const char *args)
{
	(void)args;
	kt_port_halt(KT_HALT_REBOOT);
	kt_monitor_print("This kernel cannot reboot\n");
}

static struct kt_command built_in[] = {
	{ "help", NULL, "list the commands", help, &built_in[1] },
	{ "threads", NULL, "list the threads", threads, &built_in[2] },
	{ "reboot", NULL, "reset the machine", reboot, NULL },
};

struct kt_command *kt_commands = built_in;

int kt_monitor_add(struct kt_command *command)
{
	if (!command->name || !*command->name || !command->run)
		return KT_EINVAL;
	for (struct kt_command **link = &kt_commands;; link = &(*link)->next) {
		struct kt_command *there = NULL;
		const char *name = command->name;

		if (__atomic_compare_exchange_n(link, &there, command, false, __ATOMIC_ACQ_REL,
						__ATOMIC_ACQUIRE))
			return 0;
		if (kt_monitor_accept(&name, there->name) && !*name)
			return KT_EEXIST;
	}
}

/* ddb's `show X` is X, and its name for the trace asks for the newest first. */
static void dispatch(void *arg)
{
	const char *args = arg;
	bool is_ktr;

	while (*args == ' ')
		args++;
	is_ktr = kt_monitor_accept(&args, "show") &&
		 kt_monitor_accept(&(const char *){ args }, "ktr");
	for (const struct kt_command *command = kt_commands; command; command = command->next) {
		if (is_ktr ? kt_monitor_accept(&(const char *){ command->name }, "trace")
			   : kt_monitor_accept(&args, command->name)) {
			command->run(args);
			return;
		}
	}
	if (*args)
		kt_monitor_print("There is no command \"%s\"; try help\n", args);
	else
		help(args);
}

void kt_monitor_run(const char *line, kt_monitor_sink_fn *to)
{
	sink = to;
	has_had_enough = false;
	if (!kt_stop_try(dispatch, (void *)line))
		kt_monitor_print("\nThe command faulted\n");
	sink = NULL;
}
