/* Where one command's output goes. Colour and the pager appear only on a terminal. */
#ifndef KTI_TERMINAL_H
#define KTI_TERMINAL_H

#include <signal.h>

#include "inspect/render/screen.h"

struct kti_terminal {
	struct kti_screen screen;
	struct sigaction on_interrupt; /* as it was before the reader started */
	pid_t reader;                  /* the pager or a shell command, or 0 */
	bool reader_failed;            /* known once it has ended */
};

void kti_terminal_open(struct kti_terminal *terminal, bool may_page);
/* Output to a file or a shell command has no colour and no pager. The file stays the caller's. If
 * the command cannot be started, errno says why. */
void kti_terminal_open_file(struct kti_terminal *terminal, FILE *file);
bool kti_terminal_open_pipe(struct kti_terminal *terminal, const char *command);

/* Returns 0, or the errno of a write that failed. */
int kti_terminal_close(struct kti_terminal *terminal);
/* After closing, wait that long for the reader to end, or with -1 until it has. True if it has. */
bool kti_terminal_await_reader(struct kti_terminal *terminal, int ms);

/* Keep a bar on the last line of standard error, and wipe it when all is done. */
void kti_terminal_progress(size_t done, size_t total);

/* Make Ctrl-C set kti_interrupted. It also makes a system call that is waiting fail. */
void kti_terminal_catch_interrupt(void);
/* Catch SIGTERM and SIGHUP too, around a command that runs until it is ended.
 * kti_terminal_restore_endings returns whether either signal came. */
void kti_terminal_catch_endings(void);
bool kti_terminal_restore_endings(void);
/* Write a long answer to a file or a pipe in large pieces. Call it before any output. */
void kti_terminal_buffer_output(void);

#endif
