/* Debug information from the servers that DEBUGINFOD_URLS names. */
#ifndef KTI_DEBUGINFOD_H
#define KTI_DEBUGINFOD_H

#include "inspect/base/report.h"
#include "inspect/debug/image/image.h"

struct kti_download {
	const char *build_id;
	const char *url;      /* NULL until a server has answered */
	uint64_t done, total; /* in bytes; `total` is 0 if it is not known */
	bool is_over;
};

/* Called as a download goes on, and once at its end. NULL unless the front end sets it. */
extern void (*kti_download_progress)(const struct kti_download *download);

/* Replace *image, which may be NULL or a stripped file, with one that has DWARF, if a server has
 * that. A failure is a note in the report, and a file that is not the one asked for is not kept. */
void kti_debuginfod_fetch(const char *build_id, struct kti_report *report,
			  struct kti_image **image);

#endif
