#include <string.h>

#include "inspect/command/crash/fields.h"
#include "inspect/command/live/live.h"
#include "inspect/command/output.h"
#include "inspect/command/trace/timeline.h"

#define LAST_BEFORE_FOLLOWING 10

/* In the order of the choices of --export. */
static kti_export_fn *const exports[] = { kti_export_perfetto, kti_export_ftrace,
					  kti_export_trace_dat, kti_export_kdebug };

static const struct order {
	const char *flag, *outcome;
	enum kt_trace_order order;
} orders[] = {
	{ "--start", "started", KT_ORDER_START },
	{ "--stop", "stopped", KT_ORDER_STOP },
	{ "--release", "released", KT_ORDER_RELEASE },
};

static struct kti_error *take_order(const struct kti_call *call, const struct order **order)
{
	*order = NULL;
	for (size_t i = 0; i < KTI_COUNT(orders); i++) {
		if (!kti_option_given(&call->args, orders[i].flag + strlen("--")))
			continue;
		if (*order)
			return kti_error(KTI_EUSAGE,
					 "give only one of --start, --stop and --release");
		*order = &orders[i];
	}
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
	struct kti_listing how = { .reverse = kti_option_given(&call->args, "reverse"),
				   .relative = kti_option_given(&call->args, "relative"),
				   .wall = kti_option_given(&call->args, "wall"),
				   .lines = kti_option_given(&call->args, "lines") };
	bool latency = kti_option_given(&call->args, "latency");
	kti_export_fn *export = kti_option_given(&call->args, "export")
					? exports[kti_option_number(&call->args, "export", 0)]
					: NULL;
	const char *path = kti_output_path(call);
	struct kti_timeline timeline = kti_timeline_of(call);
	const struct order *order;

	if (!export != !path)
		return kti_error(KTI_EUSAGE, "--export and -o go together");
	KTI_TRY(take_order(call, &order));
	KTI_TRY(kti_timeline_take_events(&timeline));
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

/* For --start, --stop and --release. Each other form sets its own. */
static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	(void)is_first;
	kti_print(screen, KTI_PLAIN, "The instance %s is %s", kti_get(row, "instance")->text,
		  kti_get(row, "state")->text);
	if (kti_get(row, "filter")->text)
		kti_print(screen, KTI_PLAIN, ", with the filter %s", kti_get(row, "filter")->text);
	kti_newline(screen);
}

static const struct kti_option options[] = {
	{ "f", KTI_TAKES_TEXT("FILTER"),
	  .help = "only these classes and subclasses, as in C2,S0x040C" },
	{ "event", KTI_TAKES_TEXT("NAMES"),
	  .help = "only these events or groups, joined by commas, with * and ?" },
	KTI_TIMELINE_OPTIONS,
	{ "S", KTI_FLAG, .help = "show a kdebug file's strings as text" },
	{ "reverse", KTI_FLAG, .help = "newest first" },
	{ "relative", KTI_FLAG, .help = "each time as that since the event before" },
	{ "wall", KTI_FLAG, .help = "each time as the time of day, in UTC" },
	{ "lines", KTI_FLAG, .help = "each event's file and line, and its caller if recorded" },
	{ "latency", KTI_FLAG,
	  .help = "pair each begin with its end, and show how long they took" },
	{ "export", KTI_TAKES_ONE_OF("perfetto|ftrace|trace.dat|kdebug"),
	  .help = "write the events in this format" },
	{ "o", KTI_TAKES_TEXT("FILE"), .help = "the file for --export" },
	KTI_FOLLOW_OPTIONS,
	{ "start", KTI_FLAG, .help = "forget the events, and record those that -f lets through" },
	{ "stop", KTI_FLAG, .help = "stop recording, and keep the events" },
	{ "release", KTI_FLAG, .help = "go back to what the kernel had set" },
	{ 0 },
};

const struct kti_command kti_trace_command = {
	.name = "trace",
	.usage = "[TARGET...]",
	.summary = "what led up to it: the traced events of all CPUs, oldest first",
	.details =
		"Further TARGETs, such as processes and a vmcore, are merged on one clock.\n"
		"The export ftrace is the text of Linux's trace file, trace.dat is for trace-cmd, and\n"
		"kdebug also writes FILE.codes.\n"
		"--start, --stop and --release are for a running libkt kernel or /dev/kt. --follow,\n"
		"which begins with the last 10 events, is for those and for pid:PID.\n",
	.group = KTI_GROUP_TRACE,
	.options = options,
	.columns = KTI_COLUMNS(
		{ "time_ns", KTI_AS_DURATION }, { "cpu", KTI_AS_NUMBER }, { "tid", KTI_AS_NUMBER },
		{ "pid", KTI_AS_NUMBER }, { "name", KTI_AS_TEXT }, { "event", KTI_AS_TEXT },
		{ "count", KTI_AS_NUMBER }, { "phase", KTI_AS_TEXT }, { "error", KTI_AS_BOOLEAN },
		{ "text", KTI_AS_TEXT }, { "args", KTI_AS_ANY }, { "debugid", KTI_AS_NUMBER },
		{ "file", KTI_AS_TEXT }, { "line", KTI_AS_NUMBER }, { "caller", KTI_AS_ADDRESS },
		{ "wall_ns", KTI_AS_NUMBER }, { "delta_ns", KTI_AS_DURATION },
		{ "stopped_ns", KTI_AS_DURATION }, { "complete", KTI_AS_BOOLEAN },
		{ "instance", KTI_AS_TEXT }, { "origin", KTI_AS_TEXT }, { "target", KTI_AS_TEXT },
		{ "clock", KTI_AS_TEXT }, { "timestamp", KTI_AS_NUMBER },
		{ "context", KTI_AS_TEXT }, { "reason", KTI_AS_TEXT }, KTI_STACK_COLUMNS,
		{ "total_ns", KTI_AS_DURATION }, { "mean_ns", KTI_AS_DURATION },
		{ "min_ns", KTI_AS_DURATION }, { "median_ns", KTI_AS_DURATION },
		{ "p99_ns", KTI_AS_DURATION }, { "max_ns", KTI_AS_DURATION },
		{ "open", KTI_AS_NUMBER }, { "unpaired", KTI_AS_NUMBER }, { "state", KTI_AS_TEXT },
		{ "filter", KTI_AS_TEXT }, { "path", KTI_AS_TEXT }),
	.check = kti_check_trace,
	.needs = KTI_NEEDS_PROGRAM,
	.run = run,
	.show = show,
};
