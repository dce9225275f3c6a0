/* The monitor's listing. */
#include "stub/monitor/monitor.h"
#include "stub/trace/tracer.h"

#define USUAL_COUNT 20

static bool show(uint64_t ns, unsigned cpu, unsigned tid, const char *text)
{
	return kt_monitor_print(KT_TIME_FORMAT " cpu%-2u %5u %s\n", KT_TIME_ARGS(ns), cpu, tid,
				text);
}

static void run(const char *args)
{
	const struct kt_tracer *tracer = kt_tracing.tracers;
	bool backwards = kt_monitor_accept(&args, "ktr"),
	     with_place = kt_monitor_accept(&args, "/v");
	size_t count = kt_monitor_count(args, backwards ? SIZE_MAX : USUAL_COUNT);

	if (count && (!tracer || !kt_trace_list(tracer, count, backwards, with_place, show)))
		kt_monitor_print("There are no events\n");
}

struct kt_command kt_command_trace = {
	.name = "trace",
	.usage = "[/v] [COUNT]",
	.run = run,
	.summary = "show the last events; `show ktr [/v]` shows all, newest first"
};
