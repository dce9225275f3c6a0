#include <time.h>

#include "inspect/command/crash/fields.h"
#include "inspect/command/crash/system.h"
#include "inspect/command/live/live.h"

#define NS_PER_SECOND 1000000000

struct reader {
	struct kti_call *call;
	struct kti_dates dates;
};

static struct kti_error *emit_last(const struct reader *reader, const kti_lines *lines,
				   uint64_t wanted, struct kti_arena *arena)
{
	for (size_t i = lines->count - KTI_MIN(lines->count, wanted); i < lines->count; i++) {
		struct kti_value *row = kti_row(arena);

		kti_put_line(row, &lines->items[i]);
		if (reader->dates.log.is_known)
			kti_put_known(row, "wall_ns",
				      kti_wall_time(&reader->dates.log, lines->items[i].time_ns));
		KTI_TRY(kti_emit(reader->call, row));
	}
	return NULL;
}

static struct kti_error *emit_more(void *arg)
{
	const struct reader *reader = arg;
	struct kti_target *target = reader->call->target;
	struct kti_arena arena = { 0 };
	kti_lines lines = { 0 };
	struct kti_error *err = target->control->more_log(target, &arena, &lines);

	kti_fail(&err, emit_last(reader, &lines, UINT64_MAX, &arena));
	kti_arena_free(&arena);
	return err;
}

static void show_gap(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	uint64_t lost = kti_get(row, "lost")->number;

	if (!kti_get(row, "after_gap")->number)
		return;
	kti_print(screen, KTI_FAINT, "(");
	if (lost)
		kti_print(screen, KTI_FAINT, "%" PRIu64 " ", lost);
	kti_print(screen, KTI_FAINT, "%s%s %s)", is_first ? "earlier " : "",
		  lost == 1 ? "line was" : "lines were", is_first ? "not kept" : "lost here");
	kti_newline(screen);
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	show_gap(screen, row, is_first);
	kti_show_line(screen, row);
}

static void show_by_wall(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	const struct kti_value *wall = kti_get(row, "wall_ns");
	char date[40];

	if (!wall->kind) {
		show(screen, row, is_first);
		return;
	}
	show_gap(screen, row, is_first);
	strftime(date, sizeof(date), "%FT%T",
		 gmtime_r(&(time_t){ (time_t)(wall->number / NS_PER_SECOND) }, &(struct tm){ 0 }));
	kti_print(screen, KTI_PATH, "%s.%06" PRIu64 "Z ", date,
		  wall->number % NS_PER_SECOND / 1000);
	kti_show_untimed_line(screen, row);
}

/* Linux's time of day takes its symbols and types, which the log itself does without. */
static struct kti_error *read_clock(struct kti_call *call, struct kti_dates *dates)
{
	if (!kti_option_given(&call->args, "wall"))
		return NULL;

	struct kti_error *err = kti_error_wrap(kti_read_dates(call, dates), "the time of day");

	if (!dates->log.is_known)
		return err ? err
			   : kti_error(KTI_ENOTFOUND, "the log does not have the time of day");
	kti_report_damage(call->report, err);
	kti_note_wall_doubts(call->report, &dates->log);
	call->show = show_by_wall;
	return NULL;
}

static struct kti_error *check(const struct kti_call *call)
{
	if (call->target->ops->log)
		return NULL;
	return call->target->is_snapshot || call->target->core
		       ? kti_error(KTI_ENOTFOUND, "a %s has no log", call->target->format)
		       : kti_error(KTI_EFAILED, "a %s is its own log: read it with a pager",
				   call->target->format);
}

static struct kti_error *run(struct kti_call *call)
{
	uint64_t wanted = kti_option_number(&call->args, "n", UINT64_MAX), follow_ms;
	struct reader reader = { .call = call };
	kti_lines lines = { 0 };

	KTI_TRY(kti_take_follow(call, &follow_ms));
	KTI_TRY(read_clock(call, &reader.dates));

	struct kti_error *err = KTI_ASK(call->target, &call->arena, call->target->ops->log, &lines);

	kti_fail(&err, emit_last(&reader, &lines, wanted, &call->arena));
	return err || !follow_ms ? err : kti_follow_target(call, follow_ms, emit_more, &reader);
}

const struct kti_command kti_log_command = {
	.name = "log",
	.alias = "dmesg",
	.summary = "the kernel's log, oldest line first",
	.details = "A panic record holds only the last 16 lines.\n",
	.group = KTI_GROUP_CRASH,
	.options = KTI_OPTIONS(
		{ "n", KTI_TAKES_NUMBER("COUNT"), .help = "only the last lines" },
		{ "wall", KTI_FLAG, .letter = 'T', .help = "each time as the time of day, in UTC" },
		KTI_FOLLOW_OPTIONS),
	.columns = KTI_COLUMNS(KTI_LINE_COLUMNS,
			       { "wall_ns", KTI_AS_NUMBER, .help = "since 1970, with --wall" }),
	.check = check,
	.needs = KTI_NEEDS_KERNEL,
	.run = run,
	.show = show,
};
