#include "inspect/front/session.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "inspect/base/text.h"
#include "inspect/command/live/live.h"
#include "inspect/front/backlog.h"
#include "inspect/front/meter.h"
#include "inspect/front/sink.h"
#include "inspect/model/inputs.h"

#define READER_PATIENCE_MS 2000

void kti_session_tell(struct kti_session *session)
{
	kti_print_report(&(struct kti_screen){ .file = stderr }, "ktinspect: ", &session->report);
}

static enum kti_status refuse(struct kti_session *session, struct kti_error *err)
{
	enum kti_status status = err->code == KTI_EUSAGE ? KTI_BAD_USAGE : KTI_NO_ANSWER;

	kti_report_damage(&session->report, err);
	kti_session_tell(session);
	return status;
}

static void tell_write_error(struct kti_session *session, const char *path, int error)
{
	kti_report_note(&session->report, "cannot write %s: %s", path ? path : "the output",
			error == ENOBUFS ? "its reader is too far behind" : strerror(error));
}

/* A slow shell command may be a pager, so a stopped kernel is let go while it runs. */
static void await_reader(struct kti_session *session, struct kti_terminal *terminal)
{
	if (session->holds_kernel && !kti_terminal_await_reader(terminal, READER_PATIENCE_MS)) {
		session->has_let_go = !session->target->live->is_held_by_user;
		kti_report_damage(&session->report, kti_target_release(session->target));
		kti_target_hold(session->target);
	}
	kti_terminal_await_reader(terminal, -1);
}

static enum kti_status finish(struct kti_session *session, const struct kti_statement *statement,
			      struct kti_open_sink *sink, enum kti_status status)
{
	bool is_stdout = sink->terminal.screen.file == stdout;
	int error = kti_terminal_close(&sink->terminal);

	await_reader(session, &sink->terminal);
	if (error) {
		/* A reader that has seen enough is no failure. */
		kti_report_clear(&session->report);
		if (error != EPIPE)
			tell_write_error(session, sink->output.path, error);
		status = error == EPIPE ? KTI_WHOLE : KTI_NO_ANSWER;
		session->is_over |= is_stdout;
	}

	bool answered = status == KTI_WHOLE || status == KTI_PARTIAL;
	struct kti_error *err = kti_sink_close(sink, answered);

	if (err)
		return refuse(session, err);
	if (!answered && statement->has_c_operator)
		kti_report_note(
			&session->report,
			"in an expression | and > are C's; send output on with `! COMMAND` or `> ./FILE`");
	kti_session_tell(session);
	return answered && statement->sink == KTI_TO_SHELL && sink->terminal.reader_failed
		       ? KTI_NO_ANSWER
		       : status;
}

static enum kti_status run(struct kti_session *session, const struct kti_statement *statement)
{
	const char **words = statement->words.items;
	size_t count = statement->words.count;
	struct kti_open_sink sink;
	struct kti_call call = {
		.command = kti_command_find(*words),
		.report = &session->report,
		.focus = &session->focus,
		.words = words + 1,
		.word_count = count - 1,
		.screen = &sink.terminal.screen,
		.json = session->json,
		.images = &session->images,
		/* No progress line among rows of JSON, which appear as soon as they are ready. */
		.progress = isatty(STDERR_FILENO) && !(session->json && isatty(STDOUT_FILENO))
				    ? kti_terminal_progress
				    : NULL,
	};

	if (!call.command)
		return refuse(
			session,
			kti_error(KTI_EUSAGE, "there is no command %s; `help` lists them", *words));

	struct kti_error *err = call.command->needs ? kti_target_refresh(&session->target) : NULL;
	bool lingers = kti_call_lingers(&call);

	call.target = session->target;
	/* The summary gets no pager: it fits a screen, and should still be there at the prompt. */
	if (!err)
		err = kti_sink_open(&sink, session->target, statement,
				    !session->no_pager && !session->holds_kernel && !lingers &&
					    call.command != &kti_summary_command);
	if (err) {
		kti_target_hold(call.target);
		kti_error_free(kti_target_release(call.target));
		return refuse(session, err);
	}
	if (session->names_commands)
		call.line = kti_join(&call.arena, words, count, " ");
	if (session->has_let_go && call.command->needs) {
		kti_report_damage(
			&session->report,
			kti_error(
				KTI_EFAILED,
				"the kernel ran on while a shell command took its time, so from `%s` on the answers are of a later moment",
				*words));
		session->has_let_go = false;
	}
	if (lingers)
		kti_terminal_catch_endings();
	else if (call.command->needs)
		kti_meter_begin(call.screen->file);

	enum kti_status status = kti_command_run(&call);

	kti_meter_end();
	kti_target_touch_ends(call.target);
	session->is_over |= lingers && kti_terminal_restore_endings();
	return finish(session, statement, &sink, status);
}

/* Returns a bit for each status that a command had. */
static unsigned run_each(struct kti_session *session, const char *script)
{
	struct kti_arena arena = { 0 };
	unsigned statuses = 0;

	while (*script && !kti_interrupted && !session->is_over) {
		struct kti_statement statement;
		struct kti_error *err = kti_take_statement(&script, &arena, &statement);

		if (err || statement.words.count)
			statuses |= 1U << (err ? refuse(session, err) : run(session, &statement));
	}
	kti_arena_free(&arena);
	return statuses;
}

static enum kti_status overall(unsigned statuses)
{
	if (!(statuses & ~(1U << KTI_WHOLE)))
		return KTI_WHOLE;
	return statuses & (1U << KTI_WHOLE | 1U << KTI_PARTIAL) ? KTI_PARTIAL : KTI_NO_ANSWER;
}

static bool stops_kernel(const struct kti_session *session)
{
	return session->target && kti_live_stops(session->target->live);
}

static void begin_output(const struct kti_session *session)
{
	if (stops_kernel(session))
		kti_backlog_begin();
}

static enum kti_status end_output(struct kti_session *session, enum kti_status status)
{
	int error = stops_kernel(session) ? kti_backlog_end() : 0;

	if (!error || error == EPIPE || session->is_over)
		return status;
	tell_write_error(session, NULL, error);
	kti_session_tell(session);
	session->is_over = true;
	return KTI_NO_ANSWER;
}

static enum kti_status run_words(struct kti_session *session, const char **words, size_t count)
{
	if (count > 1 || kti_command_find(*words) || !kti_command_of_line(*words))
		return run(session, &(struct kti_statement){ .words = { words, count, count } });

	unsigned statuses = run_each(session, *words);

	return statuses == 1U << KTI_BAD_USAGE ? KTI_BAD_USAGE : overall(statuses);
}

enum kti_status kti_session_run(struct kti_session *session, const char **words, size_t count)
{
	begin_output(session);
	return end_output(session, run_words(session, words, count));
}

enum kti_status kti_session_run_script(struct kti_session *session, const char *script)
{
	begin_output(session);
	return end_output(session, overall(run_each(session, script)));
}

enum kti_status kti_session_run_at_once(struct kti_session *session, const char *script)
{
	begin_output(session);
	kti_target_hold(session->target);
	session->holds_kernel = stops_kernel(session);

	enum kti_status status = overall(run_each(session, script));

	if (session->holds_kernel)
		session->target->live->is_held_by_user = false;
	kti_report_damage(&session->report, kti_target_release(session->target));
	return end_output(session, status);
}
