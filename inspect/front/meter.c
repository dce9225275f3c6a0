#include "inspect/front/meter.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "inspect/base/progress.h"

#define PATIENCE_MS 1000
#define REDRAW_MS 200

static struct {
	enum {
		APART,    /* rows go to a file */
		DIRECT,   /* to a terminal, a line at a time */
		INDIRECT, /* to a program, which may write to the terminal at any time after */
	} rows;
	int64_t due_ms;
	bool is_shown;
	const char *stage; /* these three are the latest since the line was drawn */
	uint64_t done, total;
} line;

static int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void draw(void)
{
	fprintf(stderr, "\rktinspect: %s", line.stage ? line.stage : "working");
	if (line.stage && line.total)
		fprintf(stderr, " (%.0f%%)", 100.0 * (double)line.done / (double)line.total);
	else if (line.stage)
		fprintf(stderr, " (%" PRIu64 ")", line.done);
	fputs("; Ctrl-C stops it\033[K", stderr);
	fflush(stderr);
	line.is_shown = true;
}

static void advance(const char *stage, uint64_t done, uint64_t total)
{
	int earlier_error = errno;

	if (stage) {
		line.stage = stage;
		line.done = done;
		line.total = total;
	}
	if (now_ms() < line.due_ms)
		return;
	/* A job in the background leaves the terminal alone. */
	if (tcgetpgrp(STDERR_FILENO) == getpgrp())
		draw();
	line.stage = NULL;
	line.due_ms = now_ms() + REDRAW_MS;
	errno = earlier_error;
}

static void make_way(bool for_good)
{
	if (line.rows == APART && !for_good)
		return;
	if (line.is_shown) {
		fputs("\033[2K\r", stderr);
		fflush(stderr);
	}
	line.is_shown = false;
	line.due_ms = now_ms() + PATIENCE_MS;
	if (for_good || line.rows == INDIRECT)
		kti_meter = NULL;
}

void kti_meter_begin(FILE *output)
{
	static const struct kti_meter meter = { advance, make_way };
	const char *kind = getenv("TERM");
	int fd = output ? fileno(output) : -1;
	struct stat file;

	if (!kind || !*kind || !strcmp(kind, "dumb") || !isatty(STDERR_FILENO))
		return;
	line.rows = fd < 0 || fstat(fd, &file) || S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode)
			    ? INDIRECT
		    : isatty(fd) ? DIRECT
				 : APART;
	line.stage = NULL;
	line.due_ms = now_ms() + PATIENCE_MS;
	kti_meter = &meter;
}

void kti_meter_end(void)
{
	kti_progress_make_way(true);
}
