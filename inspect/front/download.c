#include "inspect/front/download.h"

#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "inspect/base/text.h"
#include "inspect/front/meter.h"
#include "inspect/io/folder.h"

#define MAX_NAME 48 /* so that the line fits in 80 columns */
#define MEGABYTE 1e6
#define PATIENCE_SECONDS 2

static struct {
	time_t started;
	bool said_waiting, said_url, has_meter;
	unsigned megabytes;
} shown;

static void show_meter(const struct kti_download *download)
{
	unsigned megabytes = (unsigned)((double)download->done / MEGABYTE);

	if (!isatty(STDERR_FILENO) || megabytes == shown.megabytes)
		return;
	fprintf(stderr, "\r%u MB", megabytes);
	if (download->total)
		fprintf(stderr, " (%.0f%%)",
			100.0 * (double)download->done / (double)download->total);
	shown.megabytes = megabytes;
	shown.has_meter = true;
}

void kti_show_download(const struct kti_download *download)
{
	kti_meter_end();
	if (download->is_over) {
		if (shown.has_meter)
			fputs("\r\033[K", stderr);
		memset(&shown, 0, sizeof(shown));
	} else if (download->url && !shown.said_url) {
		shown.said_url = true;
		fprintf(stderr, "ktinspect: downloading %.*s",
			(int)kti_printable_len(download->url, strlen(download->url)),
			download->url);
		if (download->total)
			fprintf(stderr, " (%.1f MB)", (double)download->total / MEGABYTE);
		fputs("; --no-debuginfo does without it\n", stderr);
	} else if (download->url) {
		show_meter(download);
	} else if (!shown.started) {
		shown.started = time(NULL);
	} else if (!shown.said_waiting && time(NULL) - shown.started >= PATIENCE_SECONDS) {
		shown.said_waiting = true;
		fprintf(stderr, "ktinspect: waiting for DEBUGINFOD_URLS to supply build id %s\n",
			download->build_id);
	}
}

void kti_show_unpacking(const char *path, uint64_t done, uint64_t total)
{
	static bool is_shown;

	if (path) {
		const char *name = kti_base_name(path);

		kti_meter_end();
		fprintf(stderr, "\rktinspect: unpacking %.*s (%.0f%%)\033[K",
			(int)kti_printable_len(name, KTI_MIN(strlen(name), MAX_NAME)), name,
			100.0 * (double)done / (double)total);
	} else if (is_shown) {
		fputs("\r\033[K", stderr);
	}
	is_shown = path;
}
