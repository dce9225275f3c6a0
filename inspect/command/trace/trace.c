#include <string.h>

#include "inspect/command/trace/timeline.h"

static const struct {
	const char *name;
	kti_export_fn *write;
} exports[] = {
	{ "perfetto", kti_export_perfetto },
	{ "ftrace", kti_export_ftrace },
	{ "trace.dat", kti_export_trace_dat },
	{ "kdebug", kti_export_kdebug },
};

static struct kti_error *take_export(struct kti_call *call, kti_export_fn **export,
				     const char **path)
{
	const char *format = kti_take_text(call, "--export");

	KTI_TRY(kti_take_output(call, path));
	for (size_t i = 0; format && i < KTI_COUNT(exports); i++)
		if (!strcmp(format, exports[i].name))
			*export = exports[i].write;
	if (format && !*export)
		return kti_error(KTI_EUSAGE,
				 "--export takes perfetto, ftrace, trace.dat or kdebug");
	return !format == !*path ? NULL : kti_error(KTI_EUSAGE, "--export and -o go together");
}

static struct kti_error *run(struct kti_call *call)
{
	struct kti_listing how = { .reverse = kti_take_flag(call, "--reverse"),
				   .relative = kti_take_flag(call, "--relative"),
				   .wall = kti_take_flag(call, "--wall"),
				   .lines = kti_take_flag(call, "--lines") };
	bool latency = kti_take_flag(call, "--latency");
	kti_export_fn *export = NULL;
	struct kti_timeline timeline;
	const char *path;

	KTI_TRY(take_export(call, &export, &path));
	KTI_TRY(kti_timeline_take(call, &timeline));
	KTI_TRY(kti_take_end(call));
	if (latency + !!export + (how.reverse || how.relative || how.wall || how.lines) > 1)
		return kti_error(
			KTI_EUSAGE,
			"--latency, --export and the options of a listing do not go together");
	KTI_TRY(kti_timeline_open(&timeline));

	struct kti_error *err = export    ? export(&timeline, path)
				: latency ? kti_list_latencies(&timeline)
					  : kti_list_events(&timeline, how);

	kti_timeline_close(&timeline);
	return err;
}

/* A listing shows its own text. */
static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	if (!kti_show_output(screen, row))
		kti_show_latency(screen, row, is_first);
}

const struct kti_command kti_trace_command = {
	.name = "trace",
	.usage = "[SELECTION] [LISTING | --latency | --export FORMAT -o FILE]",
	.summary = "what led up to it: the traced events of all CPUs, oldest first",
	.details =
		"Selection:\n"
		"  -f FILTER         classes and subclasses, as in C2,S0x040C\n"
		"  --event NAMES     names or groups, joined by commas, with * and ?\n"
		"  -p, --pid PID     one process; in a kdebug file, -p also takes a name\n"
		"  --tid TID         one thread\n"
		"  --cpu N           one CPU\n"
		"  -n COUNT          only the last events\n"
		"  --last SECONDS    only those this close to the newest\n"
		"  --instance NAME   another instance of the tracer, or all\n"
		"Listing:\n"
		"  -S                a kdebug file's strings as text\n"
		"  --reverse         newest first\n"
		"  --relative        each time as that since the event before\n"
		"  --wall            each time as the time of day, in UTC\n"
		"  --lines           each event's file and line, and its caller if recorded\n"
		"--latency pairs each begin with its end, and shows how long they took.\n"
		"--export takes perfetto; ftrace, the text of Linux's trace file; trace.dat, for\n"
		"trace-cmd; or kdebug, which also writes FILE.codes.\n",
	.needs = KTI_NEEDS_PROGRAM,
	.run = run,
	.show = show,
};
