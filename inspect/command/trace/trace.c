#include <string.h>

#include "inspect/command/live.h"
#include "inspect/command/trace/timeline.h"

#define LAST_BEFORE_FOLLOWING 10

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

static const struct order {
	const char *flag, *outcome;
	enum kt_trace_order order;
} orders[] = {
	{ "--start", "started", KT_ORDER_START },
	{ "--stop", "stopped", KT_ORDER_STOP },
	{ "--release", "released", KT_ORDER_RELEASE },
};

/* A second one stays among the words, and is refused there. */
static const struct order *take_order(struct kti_call *call)
{
	for (size_t i = 0; i < KTI_COUNT(orders); i++)
		if (kti_take_flag(call, orders[i].flag))
			return &orders[i];
	return NULL;
}

static struct kti_error *give_order(struct kti_call *call, const struct order *order,
				    const struct kti_timeline *timeline, bool is_quiet)
{
	const char *instance = timeline->instance ? timeline->instance : "default",
		   *filter = timeline->filter ? timeline->filter : "ALL";
	struct kti_value *row = kti_row(&call->arena);

	KTI_TRY(kti_need_control(call, order->flag));
	KTI_TRY(kti_error_wrap(call->target->control->trace(call->target, order->order, instance,
							    filter, &call->arena),
			       "instance %s", instance));
	kti_put_text(row, "instance", instance);
	kti_put_text(row, "state", order->outcome);
	kti_put_text(row, "filter", order->order == KT_ORDER_START ? filter : NULL);
	return is_quiet ? NULL : kti_emit(call, row);
}

/* The kernel filters only by class, so any other selection would be silently lost. */
static bool has_only_filter(const struct kti_timeline *timeline, const struct order *order)
{
	return !kti_timeline_picks(timeline) && timeline->last_count == UINT64_MAX &&
	       (!timeline->filter || order->order == KT_ORDER_START);
}

static struct kti_error *run(struct kti_call *call)
{
	struct kti_listing how = { .reverse = kti_take_flag(call, "--reverse"),
				   .relative = kti_take_flag(call, "--relative"),
				   .wall = kti_take_flag(call, "--wall"),
				   .lines = kti_take_flag(call, "--lines") };
	bool latency = kti_take_flag(call, "--latency");
	const struct order *order = take_order(call);
	kti_export_fn *export = NULL;
	struct kti_timeline timeline;
	const char *path;

	KTI_TRY(take_export(call, &export, &path));
	KTI_TRY(kti_timeline_take(call, &timeline));
	KTI_TRY(kti_take_follow(call, &how.follow_ms));
	kti_origins_take(call, &timeline.origins);
	KTI_TRY(kti_take_end(call));
	KTI_EACH(input, &timeline.origins.paths)
		kti_target_add_input(call->target, *input);
	if (order && timeline.origins.paths.count)
		return kti_error(KTI_EUSAGE, "%s takes no further target", order->flag);

	int forms = latency + !!export +
		    (how.reverse || how.relative || how.wall || how.lines || how.follow_ms);

	if (how.reverse && how.follow_ms)
		return kti_error(KTI_EUSAGE, "--reverse and --follow do not go together");
	if (order && !how.follow_ms && (forms || !has_only_filter(&timeline, order)))
		return kti_error(KTI_EUSAGE, "%s takes only --instance%s", order->flag,
				 order->order == KT_ORDER_START ? " and -f, or --follow" : "");
	if (forms > 1)
		return kti_error(
			KTI_EUSAGE,
			"--latency, --export and the options of a listing do not go together");
	if (how.follow_ms && (timeline.last_count & timeline.last_ns) == UINT64_MAX)
		timeline.last_count = LAST_BEFORE_FOLLOWING;
	if (order)
		KTI_TRY(give_order(call, order, &timeline, how.follow_ms));
	if (order && !how.follow_ms)
		return NULL;
	KTI_TRY(kti_timeline_open(&timeline));
	kti_timeline_note_stops(&timeline, !export || export == kti_export_perfetto);

	struct kti_error *err = export    ? export(&timeline, path)
				: latency ? kti_list_latencies(&timeline)
					  : kti_list_events(&timeline, how);

	kti_timeline_close(&timeline);
	return err;
}

/* A listing shows its own text. */
static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	if (kti_get(row, "state")->text) {
		kti_print(screen, KTI_PLAIN, "The instance %s is %s",
			  kti_get(row, "instance")->text, kti_get(row, "state")->text);
		if (kti_get(row, "filter")->text)
			kti_print(screen, KTI_PLAIN, ", with the filter %s",
				  kti_get(row, "filter")->text);
		kti_newline(screen);
	} else if (!kti_show_output(screen, row)) {
		kti_show_latency(screen, row, is_first);
	}
}

const struct kti_command kti_trace_command = {
	.name = "trace",
	.usage = "[SELECTION] [LISTING | --latency | --export FORMAT -o FILE] [TARGET...]",
	.summary = "what led up to it: the traced events of all CPUs, oldest first",
	.details =
		"Further TARGETs, such as processes and a vmcore, are merged on one clock.\n"
		"Selection:\n"
		"  -f FILTER         classes and subclasses, as in C2,S0x040C\n"
		"  --event NAMES     names or groups, joined by commas, with * and ?\n"
		"  -p, --pid PID     one process; in a kdebug file, -p also takes a name\n"
		"  --tid TID         one thread\n"
		"  --cpu N           one CPU\n"
		"  -n COUNT          only the last events\n"
		"  --last SECONDS    only those this close to the newest\n"
		"  --instance NAME   another instance of the tracer, or all\n"
		"  --origin NAME     one trace of a merge: a process, kt or ftrace\n"
		"Listing:\n"
		"  -S                a kdebug file's strings as text\n"
		"  --reverse         newest first\n"
		"  --relative        each time as that since the event before\n"
		"  --wall            each time as the time of day, in UTC\n"
		"  --lines           each event's file and line, and its caller if recorded\n"
		"--latency pairs each begin with its end, and shows how long they took.\n"
		"--export takes perfetto; ftrace, the text of Linux's trace file; trace.dat, for\n"
		"trace-cmd; or kdebug, which also writes FILE.codes.\n"
		"On a running libkt kernel or /dev/kt, and --follow also on pid:PID:\n"
		"  --follow          the last 10, and then more until Ctrl-C, or --for SECONDS\n"
		"  --start           forget the events, and record those that -f lets through\n"
		"  --stop            stop recording, and keep the events\n"
		"  --release         go back to what the kernel had set\n",
	.needs = KTI_NEEDS_PROGRAM,
	.run = run,
	.show = show,
};
