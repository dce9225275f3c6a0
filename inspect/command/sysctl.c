#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/command/fields.h"
#include "inspect/command/live.h"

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
	kti_put(row, "root_only", KTI_TRUTH, sysctl->is_root_only);
	kti_put_text(row, "handler", sysctl->handler);
	kti_put_text(row, "initial", sysctl->initial);
	return kti_emit(call, row);
}

static bool is_numbered(const struct kti_sysctl *sysctl, const char *prefix)
{
	const char *rest = sysctl->number ? kti_after(sysctl->number, prefix) : NULL;

	return rest && (!*rest || *rest == '.');
}

static struct kti_error *choose_thread(struct kti_call *call, const char *word,
				       const struct kti_thread **chosen)
{
	kti_threads threads = { 0 };
	struct kti_error *err = kti_list_threads(call, &threads);
	size_t count = 0;

	KTI_EACH(thread, &threads) {
		if (kti_thread_is_called(thread, word)) {
			*chosen = thread;
			count++;
		}
	}
	if (!count && err)
		return kti_error_wrap(err, "thread %s was not found", word);
	kti_error_free(err);
	if (count > 1)
		return kti_error(KTI_ENOTFOUND,
				 "%zu threads are called %s; give a tid or an address", count,
				 word);
	return count ? NULL : kti_error(KTI_ENOTFOUND, "there is no thread %s", word);
}

static struct kti_error *list(struct kti_call *call, const char *thread, bool only_changed,
			      kti_sysctls *all)
{
	const struct kti_target_ops *ops = call->target->ops;
	struct kti_sysctl_view view = { .wants_initial = only_changed };

	if (!ops->view_sysctls && !ops->sysctls)
		return kti_unsupported(call);
	if (!ops->view_sysctls && (thread || only_changed))
		return kti_error(KTI_EFAILED, "--thread and --changed are only for a Linux kernel");
	if (!ops->view_sysctls)
		return ops->sysctls(call->target, &call->arena, all);
	if (thread)
		KTI_TRY(choose_thread(call, thread, &view.thread));
	return ops->view_sysctls(call->target, &view, &call->arena, all);
}

/* The row has the value that the kernel then holds. */
static struct kti_error *set(struct kti_call *call, const char *setting)
{
	const char *name = kti_arena_text(&call->arena, setting, strcspn(setting, "="));
	kti_sysctls all = { 0 };

	KTI_TRY(kti_need_control(call, "setting a sysctl"));
	KTI_TRY(kti_error_wrap(call->target->control->set_sysctl(call->target, name,
								 setting + strlen(name) + 1,
								 &call->arena),
			       "%s", name));

	struct kti_error *err = list(call, NULL, false, &all);

	KTI_EACH(sysctl, &all)
		if (!strcmp(sysctl->name, name) ||
		    (sysctl->number && !strcmp(sysctl->number, name)))
			kti_fail(&err, emit(call, sysctl));
	return err;
}

static struct kti_error *run(struct kti_call *call)
{
	bool only_changed = kti_take_flag(call, "--changed");
	const char *thread = kti_take_text(call, "--thread"), *prefix = "";
	size_t matches = 0, not_compared = 0;
	kti_sysctls all = { 0 };

	if (thread && !*thread)
		return kti_error(KTI_EUSAGE, "--thread needs a tid, a name or an address");
	if (call->word_count == 1)
		KTI_TRY(kti_take_rest(call, &prefix));
	KTI_TRY(kti_take_end(call));
	if (strchr(prefix, '=') && !thread && !only_changed)
		return set(call, prefix);

	struct kti_error *err = list(call, thread, only_changed, &all);

	KTI_SORT(&all, by_name);
	KTI_EACH(sysctl, &all) {
		if (!kti_after(sysctl->name, prefix) && !is_numbered(sysctl, prefix))
			continue;
		matches++;
		if (only_changed && (!sysctl->value || !sysctl->initial))
			not_compared++;
		else if (!only_changed || strcmp(sysctl->value, sysctl->initial) != 0)
			kti_fail(&err, emit(call, sysctl));
	}
	if (not_compared)
		kti_report_note(
			call->report,
			"%zu of %zu were not compared: they are computed, or get their first "
			"values at boot, as a namespace's do",
			not_compared, matches);
	if (!err && !matches && *prefix)
		return kti_error(KTI_ENOTFOUND, "no sysctl begins with %s", prefix);
	if (!err && !matches)
		kti_report_note(call->report, "the kernel's list of sysctls is empty");
	return err;
}

/* Linux puts tabs between numbers, and the screen would show those as escapes. */
static const char *spaced(const struct kti_value *row, const char *key)
{
	char *text = kti_arena_format(row->arena, "%s", kti_get_text(row, key, ""));

	for (char *tab = text; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	return text;
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	(void)is_first;
	kti_print(screen, KTI_NAME, "%s", kti_get_text(row, "name", ""));
	if (kti_get(row, "value")->text)
		kti_print(screen, KTI_PLAIN, " = %s", spaced(row, "value"));
	else
		kti_print(screen, KTI_FAINT, " (%s)", kti_get_text(row, "reason", "not known"));
	if (kti_get(row, "initial")->text) {
		kti_tab(screen, DESCRIPTION_COLUMN);
		kti_print(screen, KTI_FAINT, "# was %s",
			  *spaced(row, "initial") ? spaced(row, "initial") : "empty");
	}
	if (kti_get(row, "description")->text) {
		kti_tab(screen, DESCRIPTION_COLUMN);
		kti_print(screen, KTI_FAINT, "# %s", kti_get(row, "description")->text);
	}
	kti_newline(screen);
}

const struct kti_command kti_sysctl_command = {
	.name = "sysctl",
	.usage = "[--changed] [--thread THREAD] [PREFIX | NAME=VALUE]",
	.summary = "the kernel's settings",
	.details =
		"A value that a handler computes is not in a core, and is marked so.\n"
		"For Linux, --thread uses that thread's namespaces, and --changed lists only what\n"
		"differs from the values that the kernel image starts with.\n"
		"NAME=VALUE sets one, in a running libkt kernel, or a mask in pid:PID or /dev/kt.\n",
	.needs = KTI_NEEDS_KERNEL,
	.run = run,
	.show = show,
};
