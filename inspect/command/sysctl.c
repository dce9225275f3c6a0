#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/command/command.h"

#define DESCRIPTION_COLUMN 44

static int by_name(const void *left, const void *right)
{
	return strcmp(((const struct kti_sysctl *)left)->name,
		      ((const struct kti_sysctl *)right)->name);
}

static struct kti_error *emit(struct kti_call *call, const struct kti_sysctl *sysctl)
{
	struct kti_value *row = kti_row(&call->arena);

	kti_put_text(row, "name", sysctl->name);
	kti_put_text(row, "value", sysctl->value);
	kti_put_text(row, "reason", sysctl->reason);
	kti_put_text(row, "description", sysctl->description);
	kti_put_text(row, "number", sysctl->number);
	kti_put(row, "writable", KTI_TRUTH, sysctl->writable);
	return kti_emit(call, row);
}

static bool is_numbered(const struct kti_sysctl *sysctl, const char *prefix)
{
	const char *rest = kti_after(sysctl->number, prefix);

	return rest && (!*rest || *rest == '.');
}

static struct kti_error *run(struct kti_call *call)
{
	const char *prefix = "";
	kti_sysctls all = { 0 };

	if (call->word_count == 1)
		KTI_TRY(kti_take_rest(call, &prefix));
	KTI_TRY(kti_take_end(call));
	if (!call->target->ops->sysctls)
		return kti_unsupported(call);

	struct kti_error *err = call->target->ops->sysctls(call->target, &call->arena, &all);

	KTI_SORT(&all, by_name);
	KTI_EACH(sysctl, &all)
		if (kti_after(sysctl->name, prefix) || is_numbered(sysctl, prefix))
			kti_fail(&err, emit(call, sysctl));
	if (!err && !call->rows && *prefix)
		return kti_error(KTI_ENOTFOUND, "no sysctl begins with %s", prefix);
	if (!err && !call->rows)
		kti_report_note(call->report, "this kernel has no sysctls");
	return err;
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	(void)is_first;
	kti_print(screen, KTI_NAME, "%s", kti_get_text(row, "name", ""));
	if (kti_get(row, "value")->text)
		kti_print(screen, KTI_PLAIN, " = %s", kti_get(row, "value")->text);
	else
		kti_print(screen, KTI_FAINT, " (%s)", kti_get_text(row, "reason", "not known"));
	if (kti_get(row, "description")->text) {
		kti_tab(screen, DESCRIPTION_COLUMN);
		kti_print(screen, KTI_FAINT, "# %s", kti_get(row, "description")->text);
	}
	kti_newline(screen);
}

const struct kti_command kti_sysctl_command = {
	.name = "sysctl",
	.usage = "[PREFIX]",
	.summary = "the kernel's settings",
	.details = "A value that a handler computes is not in a core, and is marked so.\n",
	.needs = KTI_NEEDS_KERNEL,
	.run = run,
	.show = show,
};
