#include <string.h>

#include "inspect/command/crash/fields.h"
#include "inspect/render/table.h"

static struct kti_error *check(const struct kti_call *call)
{
	if (call->target->is_snapshot && !call->target->has_waits)
		return NULL;
	if (!call->target->has_all_threads)
		return kti_error(KTI_EABSENT,
				 "a %s holds only the threads that were on a CPU; use the core",
				 call->target->format);
	return call->target->has_waits ? NULL : kti_unsupported(call);
}

static struct kti_error *run(struct kti_call *call)
{
	kti_threads threads = { 0 };
	kti_waits waits = { 0 };

	if (call->target->is_snapshot && !call->target->has_waits) {
		kti_report_note(call->report, "this %s does not record what threads wait for",
				call->target->format);
		return NULL;
	}

	struct kti_error *err =
		KTI_ASK(call->target, &call->arena, call->target->ops->threads, &threads);
	void (*find_waits)(struct kti_query *, kti_threads *) = KTI_OFFER(call->target, find_waits);

	if (find_waits)
		kti_fail(&err, KTI_ASK(call->target, &call->arena, find_waits, &threads));
	kti_waits_find(&threads, &call->arena, &waits);
	KTI_EACH(wait, &waits) {
		struct kti_value *row = kti_row(&call->arena);

		kti_put_wait(row, &call->target->program, wait);
		kti_fail(&err, kti_emit(call, row));
	}
	if (!err && !waits.count)
		kti_report_note(call->report,
				"the kernel reported no thread as waiting for an object");
	return err;
}

/* For a wait that has a holder: how its chain ends, if the line does not show that. */
static void show_root(struct kti_screen *screen, const struct kti_value *row)
{
	const char *root = kti_get_text(row, "root", "");
	uint64_t tid = kti_get(row, "root_tid")->number;

	if (!strcmp(root, "cycle"))
		kti_print(screen, KTI_FAINT, "  (behind a deadlock)");
	else if (strcmp(root, "object") != 0)
		kti_print(screen, KTI_FAINT, "  (thread %" PRIu64 " is %s)", tid, root);
	else if (tid != kti_get(row, "owner")->number && tid != kti_get(row, "tid")->number)
		kti_print(screen, KTI_FAINT, "  (behind thread %" PRIu64 ")", tid);
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	(void)is_first;
	kti_show_wait(screen, row);
	if (kti_get(row, "waited_ns")->kind)
		kti_print(screen, KTI_PLAIN, ", for %s%s",
			  kti_get(row, "spins")->number ? "up to " : "",
			  kti_value_text(row->arena, kti_get(row, "waited_ns"), KTI_IN_NS));
	if (kti_get(row, "detail")->text)
		kti_print(screen, KTI_PLAIN, ": %s", kti_get(row, "detail")->text);
	if (kti_get(row, "owner")->kind && !kti_get(row, "deadlock")->number)
		show_root(screen, row);
	if (kti_get(row, "deadlock")->number)
		kti_print(screen, KTI_ALARM, "  (deadlock)");
	kti_newline(screen);
	for (const struct kti_value *suspect = kti_get(row, "likely_owners")->first; suspect;
	     suspect = suspect->next) {
		kti_print(screen, KTI_PLAIN, "  likely held by ");
		kti_show_thread(screen, suspect);
		kti_print(screen, KTI_PLAIN, ": %s", kti_get_text(suspect, "evidence", ""));
		kti_newline(screen);
	}
}

const struct kti_command kti_waits_command = {
	.name = "waits",
	.summary = "what each blocked thread waits for, and who holds that",
	.details = "Threads that wait for one another in a cycle are marked as a deadlock.\n",
	.group = KTI_GROUP_THREADS,
	.columns = kti_wait_columns,
	.check = check,
	.needs = KTI_NEEDS_KERNEL,
	.run = run,
	.show = show,
};
