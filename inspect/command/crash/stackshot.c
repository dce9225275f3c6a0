#include "inspect/command/crash/stackshot.h"
#include "inspect/command/data/address.h"

#include <string.h>

#include "inspect/command/live/live.h"
#include "inspect/command/output.h"
#include "inspect/format/apple/kcdata.h"

#define TRANSITIONING_TASK 0x930
#define STILL_THREADS 0x917

static int64_t ns_of(struct kti_timebase timebase, int64_t ticks)
{
	return ticks < 0 ? KTI_UNKNOWN : kti_ticks_to_ns(timebase, (uint64_t)ticks);
}

static void put_contents(struct kti_value *row, struct kti_cursor rest)
{
	int64_t time = KTI_UNKNOWN, baseline = KTI_UNKNOWN, left_out = KTI_UNKNOWN;
	struct kti_timebase timebase = { 0 };
	bool is_delta = false;
	uint64_t tasks = 0, threads = 0, brief = 0, flags = 0;

	kti_put(row, "size", KTI_UNSIGNED, rest.left);
	for (struct kti_kcdata_item item; kti_kcdata_take(&rest, &item);) {
		if (item.type == KT_KCDATA_TIME)
			time = (int64_t)kti_take(&item.payload, 8);
		if (item.type == KT_KCDATA_BASELINE)
			baseline = (int64_t)kti_take(&item.payload, 8);
		if (item.type == KT_KCDATA_TIMEBASE) {
			timebase.numer = kti_take(&item.payload, 4);
			timebase.denom = kti_take(&item.payload, 4);
		}
		if (item.type == KT_KCDATA_OUTCOME) {
			flags = kti_take(&item.payload, 4);
			left_out = (int64_t)kti_take(&item.payload, 4);
		}
		is_delta |= item.type == KT_KCDATA_DELTA;
		tasks += item.type == KT_KCDATA_TASK || item.type == TRANSITIONING_TASK ||
			 item.type == KT_KCDATA_DELTA_TASK;
		threads += item.type == KT_KCDATA_THREAD;
		brief += item.type == KT_KCDATA_DELTA_THREAD || item.type == STILL_THREADS
				 ? item.count
				 : 0;
	}
	kti_put_known(row, "time_ns", ns_of(timebase, time));
	kti_put(row, "delta", KTI_TRUTH, is_delta);
	kti_put_known(row, "baseline_ns", ns_of(timebase, baseline));
	kti_put(row, "tasks", KTI_UNSIGNED, tasks);
	kti_put(row, "threads", KTI_UNSIGNED, threads + brief);
	kti_put(row, "unchanged", KTI_UNSIGNED, brief);
	kti_put(row, "cut", KTI_TRUTH, flags & KT_OUTCOME_CUT);
	kti_put_known(row, "left_out", left_out);
	kti_put(row, "threads_missing", KTI_TRUTH, flags & KT_OUTCOME_THREADS_MISSING);
}

struct kti_error *kti_check_stackshot(const struct kti_call *call)
{
	return KTI_OFFER(call->target, stackshot) || kti_option_given(&call->args, "at")
		       ? NULL
		       : kti_unsupported(call);
}

struct kti_error *kti_take_stackshot(struct kti_call *call, struct kti_shots *shots)
{
	const char *at = kti_option_text(&call->args, "at");
	struct kti_program *program = &call->target->program;
	struct kti_expr expr = { .program = program, .arena = &call->arena };
	uint64_t address;

	if (!at && call->target->control && call->target->control->take_stackshot)
		KTI_TRY(call->target->control->take_stackshot(call->target, &call->arena));
	if (!at)
		return KTI_ASK(call->target, &call->arena, KTI_OFFER(call->target, stackshot),
			       shots);
	KTI_TRY(kti_parse_address(&expr, at, &address));
	return kti_kcdata_read(program->memory, address, program->arch->big_endian, &call->arena,
			       &shots->stackshot);
}

static struct kti_error *run(struct kti_call *call)
{
	const char *path = kti_output_path(call);
	struct kti_value *row = kti_row(&call->arena);
	struct kti_shots shots = { 0 };

	KTI_TRY(kti_take_stackshot(call, &shots));
	if (!shots.stackshot.left)
		return kti_error(KTI_ENOTFOUND, "this %s has no stackshot", call->target->format);
	if (path)
		KTI_TRY(kti_output_bytes(call, path, shots.stackshot));
	kti_put_text(row, "path", path);
	put_contents(row, shots.stackshot);
	if (kti_get(row, "cut")->number)
		kti_report_damage(
			call->report,
			kti_error(KTI_ETRUNCATED,
				  "the kernel's buffer was full, so the stackshot lacks %" PRIu64
				  " threads",
				  kti_get(row, "left_out")->number));
	if (kti_get(row, "threads_missing")->number)
		kti_report_damage(
			call->report,
			kti_error(
				KTI_ECORRUPT,
				"the kernel's list of threads was corrupt, so some may be missing"));
	return path && !strcmp(path, "-") ? NULL : kti_emit(call, row);
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	uint64_t threads = kti_get(row, "threads")->number, tasks = kti_get(row, "tasks")->number;
	bool is_delta = kti_get(row, "delta")->number;

	(void)is_first;
	kti_print(screen, KTI_PLAIN, "A %sstackshot of %" PRIu64 " thread%s in %" PRIu64 " task%s",
		  is_delta ? "delta " : "", threads, threads == 1 ? "" : "s", tasks,
		  tasks == 1 ? "" : "s");
	if (is_delta)
		kti_print(screen, KTI_PLAIN, ", %" PRIu64 " of them unchanged",
			  kti_get(row, "unchanged")->number);
	kti_print(screen, KTI_PLAIN, ", %" PRIu64 " bytes. %s", kti_get(row, "size")->number,
		  kti_get(row, "path")->text ? "Saved as " : "Save it with -o FILE");
	kti_print(screen, KTI_PATH, "%s", kti_get_text(row, "path", ""));
	kti_newline(screen);
}

const struct kti_command kti_stackshot_command = {
	.name = "stackshot",
	.summary = "save the stackshot of the panic, or a new one, as XNU's kcdata",
	.details = "`bt`, `stacks` and `waits` show the same threads from the core itself.\n",
	.group = KTI_GROUP_THREADS,
	.options =
		KTI_OPTIONS({ "at", KTI_TAKES_TEXT("ADDRESS"),
			      .help = "take the one that the kernel made earlier, in this buffer" },
			    { "o", KTI_TAKES_TEXT("FILE"), .help = "save it there" }),
	.columns = KTI_COLUMNS({ "path", KTI_AS_TEXT }, { "size", KTI_AS_BYTES },
			       { "time_ns", KTI_AS_DURATION }, { "delta", KTI_AS_BOOLEAN },
			       { "baseline_ns", KTI_AS_DURATION }, { "tasks", KTI_AS_NUMBER },
			       { "threads", KTI_AS_NUMBER }, { "unchanged", KTI_AS_NUMBER },
			       { "cut", KTI_AS_BOOLEAN }, { "left_out", KTI_AS_NUMBER },
			       { "threads_missing", KTI_AS_BOOLEAN }),
	.check = kti_check_stackshot,
	.needs = KTI_NEEDS_PROGRAM,
	.run = run,
	.show = show,
};
