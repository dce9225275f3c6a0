#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/command/live/live.h"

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

	KTI_TRY(kti_find_threads(call, &word, 1, &threads));
	*chosen = threads.items;
	return threads.count == 1 ? NULL
				  : kti_error(KTI_ENOTFOUND,
					      "%zu threads are called %s; give a tid or an address",
					      threads.count, word);
}

static struct kti_error *list(struct kti_call *call, const char *thread, bool only_changed,
			      kti_sysctls *all)
{
	struct kti_sysctl_scope scope = { .wants_initial = only_changed };

	if (!KTI_OFFER(call->target, has_sysctl_scopes) && (thread || only_changed))
		return kti_error(KTI_EFAILED, "--thread and --changed are only for a Linux kernel");
	if (thread)
		KTI_TRY(choose_thread(call, thread, &scope.thread));
	return KTI_ASK(call->target, &call->arena, KTI_OFFER(call->target, sysctls), &scope, all);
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

static struct kti_error *check(const struct kti_call *call)
{
	return KTI_OFFER(call->target, sysctls) ? NULL : kti_unsupported(call);
}

static struct kti_error *run(struct kti_call *call)
{
	bool only_changed = kti_option_given(&call->args, "changed");
	const char *thread = kti_option_text(&call->args, "thread"),
		   *prefix = call->word_count ? *call->words : "";
	size_t matches = 0, not_compared = 0;
	kti_sysctls all = { 0 };

	if (call->word_count > 1)
		return kti_error(KTI_EUSAGE, "sysctl does not take %s", call->words[1]);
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
	.usage = "[PREFIX | NAME=VALUE]",
	.summary = "the kernel's settings",
	.details =
		"A value that a handler computes is not in a core, and is marked so.\n"
		"NAME=VALUE sets one, in a running libkt kernel, or a mask in pid:PID or /dev/kt.\n",
	.group = KTI_GROUP_SYSTEM,
	.options = KTI_OPTIONS({ "changed", KTI_FLAG,
				 .help = "only what differs from the values in Linux's image" },
			       { "thread", KTI_TAKES_TEXT("THREAD"),
				 .help = "use this Linux thread's namespaces" }),
	.columns = KTI_COLUMNS({ "name", KTI_AS_TEXT }, { "value", KTI_AS_TEXT },
			       { "reason", KTI_AS_TEXT }, { "description", KTI_AS_TEXT },
			       { "number", KTI_AS_TEXT }, { "writable", KTI_AS_BOOLEAN },
			       { "root_only", KTI_AS_BOOLEAN }, { "handler", KTI_AS_TEXT },
			       { "initial", KTI_AS_TEXT }),
	.check = check,
	.needs = KTI_NEEDS_KERNEL,
	.run = run,
	.show = show,
};
