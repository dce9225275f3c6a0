#include "stub/log/log.h"
#include "stub/monitor/monitor.h"

static void run(const char *args)
{
	struct kt_log_reader reader = { 0 };
	struct kt_log_line line;
	size_t wanted = kt_monitor_count(args, SIZE_MAX);

	for (size_t count = wanted ? kt_log_seek_tail(&reader, wanted) : 0;
	     count && kt_log_read_stopped(&reader, &line); count--) {
		/* Those before the lines that were asked for are not missed. */
		if (line.lost && count != wanted)
			kt_monitor_print("(%u lines were lost)\n", (unsigned)line.lost);
		if (line.time_ns != KT_NO_TIME)
			kt_monitor_print("[" KT_TIME_FORMAT "] ", KT_TIME_ARGS(line.time_ns));
		if (!kt_monitor_print("%s%s%s\n", line.subsystem ? line.subsystem : "",
				      line.subsystem ? ": " : "", line.text))
			return;
	}
}

struct kt_command kt_command_log = {
	.name = "log", .usage = "[COUNT]", .summary = "show the log, or its last lines", .run = run
};
