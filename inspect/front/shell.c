/* The only file that uses readline. */
#include "inspect/front/shell.h"

#include <errno.h>
#include <poll.h>
#include <readline/history.h>
#include <readline/readline.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "inspect/front/complete.h"
#include "inspect/front/input.h"
#include "inspect/front/terminal.h"

#define PROMPT "ktinspect> "
#define HISTORY_LINES 1000

/* readline's callbacks take no argument of ours. */
static struct {
	struct kti_session *session;
	kti_words matches;
	char *line;
	bool has_line;
} shell;

static char *next_match(const char *prefix, int index)
{
	(void)prefix;
	return (size_t)index < shell.matches.count ? kti_format("%s", shell.matches.items[index])
						   : NULL;
}

static char **complete(const char *prefix, int start, int end)
{
	struct kti_arena arena = { 0 };

	(void)end;
	shell.matches = (kti_words){ 0 };
	rl_attempted_completion_over = true;
	rl_completion_suppress_append =
		!kti_complete(shell.session, kti_arena_text(&arena, rl_line_buffer, (size_t)start),
			      prefix, &arena, &shell.matches);

	char **matches = rl_completion_matches(prefix, next_match);

	kti_report_clear(&shell.session->report);
	kti_arena_free(&arena);
	return matches;
}

static void on_line(char *line)
{
	shell.line = line;
	shell.has_line = true;
	rl_callback_handler_remove();
}

static void abandon_line(void)
{
	kti_interrupted = false;
	rl_free_line_state();
	rl_callback_sigcleanup();
	rl_callback_handler_remove();
	fputs("^C\n", stdout);
	rl_callback_handler_install(PROMPT, on_line);
}

/* Ctrl-C drops the line. SIGINT is blocked except within ppoll, so that it cannot come between the
 * check and the wait. */
static char *read_line(void)
{
	sigset_t interrupt, usual;

	sigemptyset(&interrupt);
	sigaddset(&interrupt, SIGINT);
	shell.line = NULL;
	shell.has_line = false;
	kti_interrupted = false;
	rl_callback_handler_install(PROMPT, on_line);
	while (!shell.has_line) {
		sigprocmask(SIG_BLOCK, &interrupt, &usual);

		int ready = kti_interrupted ? 0
					    : ppoll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1,
						    NULL, &usual);
		bool failed = ready < 0 && errno != EINTR;

		sigprocmask(SIG_SETMASK, &usual, NULL);
		if (failed)
			on_line(NULL);
		else if (kti_interrupted)
			abandon_line();
		else if (ready > 0)
			rl_callback_read_char();
	}
	return shell.line;
}

/* Makes the folders that lead to the history file. NULL if the user has no home. */
static char *history_path(void)
{
	const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
	char *path = state && *state ? kti_format("%s/ktinspect/history", state)
		     : home && *home ? kti_format("%s/.local/state/ktinspect/history", home)
				     : NULL;

	for (char *slash = path; slash && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	return path;
}

static void remember(const char *line, const char *path)
{
	HIST_ENTRY *last = history_get(history_base + history_length - 1);

	if (last && !strcmp(last->line, line))
		return;
	add_history(line);
	if (path && append_history(1, path))
		write_history(path);
}

void kti_shell(struct kti_session *session)
{
	static char word_breaks[] = " \t;.,()[]*&+-<>=!~|^%/";
	char *history = history_path(), *line;

	shell.session = session;
	rl_readline_name = "ktinspect";
	rl_attempted_completion_function = complete;
	rl_completer_word_break_characters = word_breaks;
	rl_catch_signals = false;
	if (history) {
		chmod(history, S_IRUSR | S_IWUSR); /* as readline makes a new one */
		history_truncate_file(history, HISTORY_LINES);
		read_history(history);
	}
	kti_terminal_catch_interrupt();
	puts("Type `help` for the commands. Tab completes, and Ctrl-D leaves.");
	while ((line = session->is_over ? NULL : read_line())) {
		const char *text = line + strspn(line, " \t");

		if (kti_is_farewell(text))
			break;
		if (*text)
			remember(text, history);
		kti_session_run_script(session, text);
		free(line);
	}
	if (!line)
		putchar('\n');
	free(line);
	free(history);
}
