#include <string.h>

#include "inspect/command/crash/fields.h"
#include "inspect/command/output.h"
#include "inspect/model/shots.h"

static struct kti_error *emit(struct kti_call *call, const struct kti_corpse *corpse)
{
	struct kti_value *row = kti_row(&call->arena);
	struct kti_panic panic = kti_corpse_as_panic(corpse);

	kti_put_panic(row, call->target, &panic,
		      kti_faulting_instruction(&call->target->program, &panic, row->arena));
	kti_put_known(row, "pid", corpse->pid);
	kti_put_text(row, "task", corpse->task);
	return kti_emit(call, row);
}

static struct kti_error *check(const struct kti_call *call)
{
	return KTI_OFFER(call->target, corpses) ? NULL : kti_unsupported(call);
}

static struct kti_error *run(struct kti_call *call)
{
	const struct kti_corpse *last = NULL;
	struct kti_shots shots = { 0 };
	uint64_t pid = kti_option_number(&call->args, "pid", UINT64_MAX);
	const char *path = kti_output_path(call);
	struct kti_error *err =
		KTI_ASK(call->target, &call->arena, KTI_OFFER(call->target, corpses), &shots);

	if (shots.corpses_lost)
		kti_report_note(call->report, "%" PRIu64 " more %s not kept", shots.corpses_lost,
				shots.corpses_lost == 1 ? "corpse was" : "corpses were");
	KTI_EACH(corpse, &shots.corpses) {
		if (pid != UINT64_MAX && (uint64_t)corpse->pid != pid)
			continue;
		last = corpse;
		if (!path)
			kti_fail(&err, emit(call, corpse));
	}
	if (path && !last)
		return err ? err : kti_error(KTI_ENOTFOUND, "there is no corpse to save");
	if (path) {
		kti_report_damage(call->report, err);
		KTI_TRY(kti_output_bytes(call, path, last->bytes));
		err = strcmp(path, "-") ? emit(call, last) : NULL;
	}
	if (!last && !err && pid != UINT64_MAX)
		kti_report_note(call->report, "no corpse has that pid");
	if (call->rows)
		kti_note_missing_image(call);
	return err;
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	if (!is_first)
		kti_newline(screen);
	kti_print(screen, KTI_HEADING, "Task ");
	kti_print_scalar(screen, KTI_HEADING, kti_get(row, "pid"));
	kti_print(screen, KTI_HEADING, " \"%s\"", kti_get_text(row, "task", ""));
	kti_newline(screen);
	kti_show_cause(screen, row, 2);
	kti_show_stack(screen, row);
}

const struct kti_command kti_corpses_command = {
	.name = "corpses",
	.summary = "user tasks that faulted while the kernel ran on, oldest first",
	.group = KTI_GROUP_CRASH,
	.options = KTI_OPTIONS(
		{ "pid", KTI_TAKES_NUMBER("PID"), .letter = 'p', .help = "only this task's" },
		{ "o", KTI_TAKES_TEXT("FILE"), .help = "save the last of them as XNU's kcdata" }),
	.columns =
		KTI_COLUMNS(KTI_PANIC_COLUMNS, { "pid", KTI_AS_NUMBER }, { "task", KTI_AS_TEXT }),
	.check = check,
	.needs = KTI_NEEDS_PROGRAM,
	.run = run,
	.show = show,
};
