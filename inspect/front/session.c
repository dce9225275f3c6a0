#include "inspect/front/session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "inspect/front/terminal.h"

#define SPACES " \t\r\n"

void kti_session_tell(struct kti_session *session)
{
	struct kti_screen screen = { .file = stderr };

	KTI_EACH(message, &session->report.messages) {
		kti_print(&screen, KTI_PLAIN, "ktinspect: %s", *message);
		kti_newline(&screen);
	}
	if (session->report.dropped)
		fprintf(stderr, "ktinspect: and %zu more problems\n", session->report.dropped);
	kti_report_clear(&session->report);
}

static const char *join(const char **words, size_t count, struct kti_arena *arena)
{
	const char *line = *words;

	for (size_t i = 1; i < count; i++)
		line = kti_arena_format(arena, "%s %s", line, words[i]);
	return line;
}

enum kti_status kti_session_run(struct kti_session *session, const char **words, size_t count)
{
	struct kti_terminal terminal;
	struct kti_call call = {
		.command = kti_command_find(*words),
		.target = session->target,
		.report = &session->report,
		.words = words + 1,
		.word_count = count - 1,
		.screen = &terminal.screen,
		.json = session->json,
		.images = &session->images,
		/* Rows of JSON come as they are ready, and would run into it. */
		.progress = isatty(STDERR_FILENO) && !(session->json && isatty(STDOUT_FILENO))
				    ? kti_terminal_progress
				    : NULL,
	};

	if (!call.command) {
		kti_report_note(&session->report, "there is no command %s; `help` lists them",
				*words);
		kti_session_tell(session);
		return KTI_BAD_USAGE;
	}
	if (session->names_commands)
		call.line = join(words, count, &call.arena);
	/* The summary fits a screen, and must stay on it. */
	kti_terminal_open(&terminal, !session->no_pager && call.command != &kti_summary_command);

	enum kti_status status = kti_command_run(&call);
	bool paged = terminal.screen.file != stdout;
	int error = kti_terminal_close(&terminal);

	if (error) {
		/* A reader that has seen enough is no failure. */
		kti_report_clear(&session->report);
		if (error != EPIPE)
			kti_report_note(&session->report, "cannot write the output: %s",
					strerror(error));
		status = error == EPIPE ? KTI_WHOLE : KTI_NO_ANSWER;
		session->output_closed = !paged;
	}
	kti_session_tell(session);
	return status;
}

enum kti_status kti_session_run_script(struct kti_session *session, const char *script)
{
	struct kti_arena arena = { 0 };
	char *rest = kti_arena_text(&arena, script, strlen(script));
	bool any_answer = false, all_whole = true;

	for (char *line;
	     !kti_interrupted && !session->output_closed && (line = strsep(&rest, ";\n"));) {
		KTI_VECTOR(const char *) words = { 0 };

		for (char *word; (word = strsep(&line, SPACES));)
			if (*word)
				*KTI_PUSH(&arena, &words) = word;
		if (!words.count)
			continue;

		enum kti_status status = kti_session_run(session, words.items, words.count);

		any_answer |= status == KTI_WHOLE || status == KTI_PARTIAL;
		all_whole &= status == KTI_WHOLE;
	}
	kti_arena_free(&arena);
	return all_whole ? KTI_WHOLE : any_answer ? KTI_PARTIAL : KTI_NO_ANSWER;
}
