/* A stream whose lines go to a program's callback. */
#ifndef KTI_LINE_SINK_H
#define KTI_LINE_SINK_H

#include <ktinspect.h>
#include <stdio.h>

#include "inspect/base/alloc.h"

struct kti_line_sink {
	ktinspect_line_fn *take;
	void *context;
	bool holds_back; /* until kti_line_sink_deliver, since `take` may wait for a pager */
	bool has_had_enough;

	FILE *file;
	struct kti_arena arena;
	KTI_VECTOR(char) pending;
};

FILE *kti_line_sink_open(struct kti_line_sink *sink);
/* Hand over every whole line. */
void kti_line_sink_deliver(void *sink);
/* Drops what was not delivered, and allocates nothing. The sink need not have been opened. */
void kti_line_sink_close(struct kti_line_sink *sink);

#endif
