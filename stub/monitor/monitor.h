/* What the monitor's commands and its two front ends share. */
#ifndef KT_STUB_MONITOR_H
#define KT_STUB_MONITOR_H

#include <kt/monitor.h>

#include "stub/base/base.h"
#include "stub/base/divide.h"

#define KT_MONITOR_LINE_MAX 255

/* Returns false once the reader has had enough. */
typedef bool kt_monitor_sink_fn(const char *text, size_t len);

/* Run one line, with the world stopped. */
void kt_monitor_run(const char *line, kt_monitor_sink_fn *sink);

/* If `word` comes next, move past it and any spaces. */
bool kt_monitor_accept(const char **args, const char *word);

/* The number that is all of `args`, or `usual` if that is empty. Complains, and gives 0, if
 * neither. */
size_t kt_monitor_count(const char *args, size_t usual);

/* Seconds and microseconds. */
#define KT_TIME_FORMAT "%5llu.%06llu"
#define KT_TIME_ARGS(ns)                               \
	(unsigned long long)kt_divide(ns, 1000000000), \
		(unsigned long long)kt_remainder(kt_divide(ns, 1000), 1000000)

/* ---- table.c: those that are always there */

extern struct kt_command *kt_commands;

#endif
