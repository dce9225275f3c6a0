#include "inspect/command/fields.h"

static struct kti_error *run(struct kti_call *call)
{
	kti_threads threads = { 0 };
	kti_waits waits = { 0 };

	KTI_TRY(kti_take_end(call));
	if (call->target->is_snapshot && !call->target->has_waits) {
		kti_report_note(call->report, "this %s does not record what threads wait for",
				call->target->format);
		return NULL;
	}
	if (!call->target->has_all_threads)
		return kti_error(KTI_EABSENT,
				 "a %s holds only the threads that were on a CPU; use the core",
				 call->target->format);
	if (!call->target->has_waits)
		return kti_unsupported(call);

	struct kti_error *err = call->target->ops->threads(call->target, &call->arena, &threads);

	if (call->target->ops->find_waits)
		kti_fail(&err, call->target->ops->find_waits(call->target, &threads));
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

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	(void)is_first;
	kti_show_wait(screen, row);
	if (kti_get(row, "deadlock")->number)
		kti_print(screen, KTI_ALARM, "  (deadlock)");
	kti_newline(screen);
}

const struct kti_command kti_waits_command = {
	.name = "waits",
	.usage = "",
	.summary = "what each blocked thread waits for, and who holds that",
	.details = "Threads that wait for one another in a cycle are marked as a deadlock.\n",
	.needs = KTI_NEEDS_KERNEL,
	.run = run,
	.show = show,
};
