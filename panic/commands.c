/* The monitor's stackshot and dump. */
#include "panic/cause.h"
#include "panic/config.h"
#include "panic/core.h"
#include "stub/monitor/monitor.h"
#include "stub/stop/stop.h"

static void stackshot(const char *args)
{
	(void)args;
	if (!kt_settings.take_stackshot) {
		kt_monitor_print("The kernel has given no buffer to kt_stackshot_at_panic\n");
		return;
	}

	const struct kt_stackshot *shot = kt_settings.take_stackshot();

	kt_monitor_print(
		"A stackshot of %zu bytes%s. In gdb, save it with:\ndump binary memory FILE %p %p\n",
		shot->len, shot->is_cut ? ", cut for lack of room" : "", shot->buffer,
		(void *)((char *)shot->buffer + shot->len));
}

static void write_core(void *flags)
{
	if (!kt_is_dying) {
		kt_record_build(&kt_last_record);
		if (kt_settings.take_stackshot)
			kt_settings.take_stackshot();
	}
	kt_monitor_print("%s\n", kt_core_dump(&kt_last_record, kt_causes[kt_port_cpu()]->is_trap,
					      *(unsigned *)flags));
}

/* A kernel that lives on must not leave its next boot a record. */
static void dump(const char *args)
{
	static struct kt_cause cause = { .format = "the debugger asked for a dump" };
	unsigned cpu = kt_port_cpu(), flags = kt_settings.config.dump_flags;

	if (*args)
		flags &= KT_DUMP_TO_CONSOLE;
	while (*args) {
		if (kt_monitor_accept(&args, "minimal")) {
			flags |= KT_DUMP_MINIMAL;
		} else if (kt_monitor_accept(&args, "compressed")) {
			flags |= KT_DUMP_COMPRESSED;
		} else if (!kt_monitor_accept(&args, "full")) {
			kt_monitor_print("dump takes full or minimal, and compressed\n");
			return;
		}
	}
	cause.is_trap = kt_stop_cpu(cpu)->known_regs == KT_REGS_ALL;
	if (!kt_is_dying)
		kt_causes[cpu] = &cause;
	if (!kt_stop_try(write_core, &flags))
		kt_monitor_print("The dump faulted\n");
	if (!kt_is_dying) {
		kt_causes[cpu] = NULL;
		kt_panic_clear();
	}
}

struct kt_command kt_command_stackshot = { .name = "stackshot",
					   .summary = "take a stackshot",
					   .run = stackshot };
struct kt_command kt_command_dump = {
	.name = "dump",
	.usage = "[FORM...]",
	.run = dump,
	.summary = "write a core: full or minimal, and perhaps compressed"
};
