#include "inspect/front/input.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "inspect/base/text.h"
#include "inspect/command/line.h"

#define PEEKED 4096
#define BLANKS " \t\r\n"

bool kti_is_farewell(const char *line)
{
	static const char *const words[] = { "quit", "exit", "q" };
	size_t len = strcspn(line, BLANKS);

	for (size_t i = 0; i < KTI_COUNT(words); i++)
		if (len == strlen(words[i]) && !strncmp(line, words[i], len))
			return true;
	return false;
}

static ssize_t peek_at_pipe(char *text, size_t room)
{
	int copy[2];

	if (pipe2(copy, O_CLOEXEC))
		return -1;

	ssize_t len = tee(STDIN_FILENO, copy[1], room, SPLICE_F_NONBLOCK);

	len = len > 0 ? read(copy[0], text, room) : len;
	close(copy[0]);
	close(copy[1]);
	return len;
}

/* A file that is partly read belongs to whoever began it. */
static ssize_t peek(mode_t mode, char *text, size_t room)
{
	if (S_ISREG(mode))
		return lseek(STDIN_FILENO, 0, SEEK_CUR) ? 0 : pread(STDIN_FILENO, text, room, 0);
	return S_ISFIFO(mode)   ? peek_at_pipe(text, room)
	       : S_ISSOCK(mode) ? recv(STDIN_FILENO, text, room, MSG_PEEK | MSG_DONTWAIT)
				: 0;
}

/* A shell script's line may begin with $ too, but does not assign that way. */
static bool is_command(const char *line)
{
	if (*line != '$')
		return kti_command_of_line(line);
	for (line++; kti_is_name_char(*line);)
		line++;
	return line[strspn(line, " \t")] == '=';
}

bool kti_input_has_commands(const char *target, int wait_ms, struct kti_report *report)
{
	struct stat input, file;
	char text[PEEKED + 1] = { 0 }, *line = text;

	if (!strcmp(target, "-") || isatty(STDIN_FILENO) || fstat(STDIN_FILENO, &input) ||
	    (!stat(target, &file) && file.st_dev == input.st_dev && file.st_ino == input.st_ino) ||
	    poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, wait_ms) <= 0 ||
	    peek(input.st_mode, text, PEEKED) <= 0)
		return false;
	while (*(line += strspn(line, BLANKS)) == '#')
		line += strcspn(line, "\n");
	line[strcspn(line, "\r\n")] = '\0';
	if (!is_command(line))
		return false;
	if (access(line, F_OK))
		return true;
	/* The next name for a loop around ktinspect may be "log" or "panic 2.txt". */
	if (report)
		kti_report_note(
			report,
			"%s is a file's name, so standard input is left alone; `-c -` runs it",
			line);
	return false;
}

const char *kti_read_commands(struct kti_arena *arena)
{
	KTI_VECTOR(char) script = { 0 };
	char *line = NULL;

	for (size_t room = 0; getline(&line, &room, stdin) > 0;) {
		const char *at = line + strspn(line, " \t");

		if (kti_is_farewell(at))
			break;
		for (bool is_comment = *at == '#'; *at && !is_comment; at++)
			*KTI_PUSH(arena, &script) = *at;
	}
	free(line);
	*KTI_PUSH(arena, &script) = '\0';
	return script.items;
}
