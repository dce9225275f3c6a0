#ifndef CONSOLE_H
#define CONSOLE_H

#include <kt/base.h>

void console_write(const char *text, size_t len);

/* A thread that copies the log to the console, so that logging never waits for the line. */
void console_logger(void);

#endif
