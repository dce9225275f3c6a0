#include "inspect/command/fields.h"
#include "inspect/command/live.h"

static struct kti_error *emit_last(struct kti_call *call, const kti_lines *lines, uint64_t wanted,
				   struct kti_arena *arena)
{
	for (size_t i = lines->count - KTI_MIN(lines->count, wanted); i < lines->count; i++) {
		struct kti_value *row = kti_row(arena);

		kti_put_line(row, &lines->items[i]);
		KTI_TRY(kti_emit(call, row));
	}
	return NULL;
}

static struct kti_error *emit_more(void *arg)
{
	struct kti_call *call = arg;
	struct kti_arena arena = { 0 };
	kti_lines lines = { 0 };
	struct kti_error *err = call->target->control->more_log(call->target, &arena, &lines);

	kti_fail(&err, emit_last(call, &lines, UINT64_MAX, &arena));
	kti_arena_free(&arena);
	return err;
}

static struct kti_error *run(struct kti_call *call)
{
	uint64_t wanted = UINT64_MAX, follow_ms;
	kti_lines lines = { 0 };

	KTI_TRY(kti_take_option(call, "-n", &wanted));
	KTI_TRY(kti_take_follow(call, &follow_ms));
	KTI_TRY(kti_take_end(call));
	if (!call->target->ops->log)
		return call->target->is_snapshot || call->target->core
			       ? kti_error(KTI_ENOTFOUND, "a %s has no log", call->target->format)
			       : kti_error(KTI_EFAILED, "a %s is its own log: read it with a pager",
					   call->target->format);

	struct kti_error *err = call->target->ops->log(call->target, &call->arena, &lines);

	kti_fail(&err, emit_last(call, &lines, wanted, &call->arena));
	return err || !follow_ms ? err : kti_follow_target(call, follow_ms, emit_more, call);
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	uint64_t lost = kti_get(row, "lost")->number;

	if (kti_get(row, "after_gap")->number) {
		kti_print(screen, KTI_FAINT, "(");
		if (lost)
			kti_print(screen, KTI_FAINT, "%" PRIu64 " ", lost);
		kti_print(screen, KTI_FAINT, "%s%s %s)", is_first ? "earlier " : "",
			  lost == 1 ? "line was" : "lines were",
			  is_first ? "not kept" : "lost here");
		kti_newline(screen);
	}
	kti_show_line(screen, row);
}

const struct kti_command kti_log_command = {
	.name = "log",
	.alias = "dmesg",
	.usage = "[-n COUNT] [--follow | --for SECONDS]",
	.summary = "the kernel's log, oldest line first",
	.details = "-n COUNT shows only the last lines. A panic record holds the last 16.\n"
		   "On a running libkt kernel, --follow goes on until Ctrl-C.\n",
	.needs = KTI_NEEDS_KERNEL,
	.run = run,
	.show = show,
};
