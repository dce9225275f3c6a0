/* Following a running kernel, and the commands `stop` and `continue`. */
#include "inspect/command/live/live.h"

#include <string.h>

#include "inspect/base/text.h"

#define POLL_MS 200

struct kti_error *kti_need_control(const struct kti_call *call, const char *what)
{
	return call->target->control
		       ? NULL
		       : kti_error(
				 KTI_EFAILED,
				 "%s needs a running libkt kernel, as in remote:ADDRESS, or for a process pid:PID",
				 what);
}

bool kti_call_lingers(const struct kti_call *call)
{
	for (size_t i = 0; i < call->word_count; i++)
		if (!strcmp(call->words[i], "--follow") || kti_after(call->words[i], "--for"))
			return true;
	return call->command->lingers;
}

struct kti_error *kti_take_follow(struct kti_call *call, uint64_t *ms)
{
	bool follows = kti_option_given(&call->args, "follow");
	uint64_t ns = kti_option_number(&call->args, "for", UINT64_MAX);

	*ms = ns != UINT64_MAX ? ns / 1000000 + 1 : follows ? UINT64_MAX : 0;
	return *ms ? kti_need_control(call, "following") : NULL;
}

struct kti_error *kti_follow_target(struct kti_call *call, uint64_t most_ms,
				    struct kti_error *(*show_more)(void *), void *arg)
{
	struct kti_live *live = call->target->live;
	struct kti_error *err = NULL;
	sigset_t suspension, usual;

	/* Ctrl-Z waits until the kernel runs, so that following goes on afterwards. */
	sigemptyset(&suspension);
	if (kti_live_stops(live))
		sigaddset(&suspension, SIGTSTP);
	sigprocmask(SIG_BLOCK, &suspension, &usual);
	for (uint64_t step; most_ms && !err && !live->has_died; most_ms -= step) {
		step = KTI_MIN(most_ms, POLL_MS);
		fflush(call->screen->file);
		if (!(err = kti_check_output(call)) && !(err = live->ops->wait(live, (int)step)))
			err = show_more(arg);
	}
	sigprocmask(SIG_SETMASK, &usual, NULL);
	if (live->has_died)
		kti_report_note(call->report, "the kernel has panicked; `panic` says why");
	if (!kti_interrupted)
		return err;
	kti_error_free(err);
	kti_interrupted = false;
	return NULL;
}

static struct kti_error *check(const struct kti_call *call)
{
	return call->target->live && !call->target->live->is_local
		       ? NULL
		       : kti_error(KTI_EFAILED, "%s needs a running kernel, as in remote:ADDRESS",
				   call->command->name);
}

static struct kti_error *hold(struct kti_call *call, bool is_held)
{
	struct kti_value *row = kti_row(&call->arena);

	call->target->live->is_held_by_user = is_held;
	kti_put(row, "stopped", KTI_TRUTH, is_held);
	return kti_emit(call, row);
}

static struct kti_error *run_stop(struct kti_call *call)
{
	return hold(call, true);
}

static struct kti_error *run_continue(struct kti_call *call)
{
	return hold(call, false);
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	(void)is_first;
	kti_print(screen, KTI_PLAIN, "%s",
		  kti_get(row, "stopped")->number
			  ? "The kernel is stopped until `continue`, or until you leave"
			  : "The kernel runs between commands");
	kti_newline(screen);
}

const struct kti_command kti_stop_command = {
	.name = "stop",
	.summary = "keep a running kernel stopped between commands",
	.details = "Otherwise the shell stops it only while a command runs.\n",
	.group = KTI_GROUP_LIVE,
	.columns = KTI_COLUMNS({ "stopped", KTI_AS_BOOLEAN }),
	.check = check,
	.needs = KTI_NEEDS_KERNEL,
	.run = run_stop,
	.show = show,
};

const struct kti_command kti_continue_command = {
	.name = "continue",
	.summary = "let a stopped kernel run between commands again",
	.group = KTI_GROUP_LIVE,
	.columns = KTI_COLUMNS({ "stopped", KTI_AS_BOOLEAN }),
	.check = check,
	.needs = KTI_NEEDS_KERNEL,
	.run = run_continue,
	.show = show,
};
