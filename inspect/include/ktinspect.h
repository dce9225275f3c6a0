/* libktinspect: all that the ktinspect command knows, for other programs.
 * Build with `pkg-config --cflags --libs ktinspect`.
 *
 * Use the library from one thread at a time. It prints nothing. Every string is UTF-8 and ends in
 * NUL, and none that is passed in is kept.
 *
 * If memory runs out, or an input shrinks or cannot be read, the call gives KTINSPECT_NO_ANSWER and
 * closes the target, which may then be opened again. Such a call may leak what it was working on.
 *
 * During a call the library handles SIGBUS, and passes on any that is not its own. A signal that is
 * left to end or suspend the program first lets a stopped kernel run on. */
#ifndef KTINSPECT_H
#define KTINSPECT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KTINSPECT_VERSION "0.1.0"

/* It goes up when something is added. Nothing is changed or taken away. */
#define KTINSPECT_API 1

/* That of the library that is loaded. */
int ktinspect_api(void);

/* These are the command's exit statuses too. ktinspect_messages explains all but the first. */
enum ktinspect_status {
	KTINSPECT_WHOLE = 0,
	KTINSPECT_NO_ANSWER = 1,
	KTINSPECT_BAD_USAGE = 2,
	KTINSPECT_PARTIAL = 3, /* the target is damaged, and this is what survives */
};

/* A target, and the options with which it is opened. */
struct ktinspect;

/* NULL if memory has run out, which every other function takes and reports as that. */
struct ktinspect *ktinspect_new(void);
/* A running kernel is let run on. NULL does nothing. */
void ktinspect_free(struct ktinspect *kt);

/* Before opening, set an option of the command line by its long name, as in "kernel". The value is
 * NULL for one that takes none. */
enum ktinspect_status ktinspect_set(struct ktinspect *kt, const char *option, const char *value);

/* Open a file or "remote:ADDRESS", once. A running kernel is stopped only during each call. */
enum ktinspect_status ktinspect_open(struct ktinspect *kt, const char *target);

/* Put a request to a gdb server whose target is stopped. Return the body of its reply, with runs
 * expanded and *len set, which must last until the next call; or NULL if the link has failed. For
 * qRcmd, return what the command printed. */
typedef const char *ktinspect_ask_fn(void *context, const char *request, size_t *len);

/* In place of ktinspect_open, for a debugger that lends its own link. The target is never resumed,
 * but the server's current thread may change. Each call reads the target anew. */
enum ktinspect_status ktinspect_attach(struct ktinspect *kt, ktinspect_ask_fn *ask, void *context);

/* Gets a line without its newline, which lasts until it returns. It must not call the library.
 * Return 0 to go on; anything else ends the command, which is no failure. A running kernel's lines
 * come once it runs again, so this may take its time. */
typedef int ktinspect_line_fn(void *context, const char *line);

/* Run one command as the shell would, but with no pipe to a program or a file. The first yields
 * each row as a JSON object, and the second the text for people. */
enum ktinspect_status ktinspect_rows(struct ktinspect *kt, const char *command,
				     ktinspect_line_fn *take, void *context);
enum ktinspect_status ktinspect_text(struct ktinspect *kt, const char *command,
				     ktinspect_line_fn *take, void *context);

/* The value of a C expression that is an integer, sign-extended, or a pointer. For any other type,
 * take the row of `print`. */
enum ktinspect_status ktinspect_evaluate(struct ktinspect *kt, const char *expression,
					 uint64_t *value);

/* Copy all `len` bytes from a virtual address, or fail. */
enum ktinspect_status ktinspect_read(struct ktinspect *kt, uint64_t address, void *buffer,
				     size_t len);

/* What the command would have printed on standard error for the last call, a line for each message.
 * It may be "", and lasts until the next call. */
const char *ktinspect_messages(const struct ktinspect *kt);

/* End the call that is under way, as Ctrl-C does. A signal handler may call it. */
void ktinspect_interrupt(void);

/* From now on SIGINT, SIGTERM and SIGHUP end a call on this target, and reach the program's own
 * handlers just before it returns. */
void ktinspect_defer_signals(struct ktinspect *kt);

#ifdef __cplusplus
}
#endif

#endif
