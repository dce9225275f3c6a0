#ifndef CONSOLE_H
#define CONSOLE_H

#include <kt/base.h>

/* Whether the debugger uses the console's line. */
extern bool console_is_shared;

void console_write(const char *text, size_t len);

/* A thread that copies the log to the console, so that logging never waits for the line. */
void console_logger(void);

#endif
