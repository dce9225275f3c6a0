/* The log, for a panic. */
#ifndef KT_STUB_LOG_H
#define KT_STUB_LOG_H

#include <kt/log.h>

#include "stub/base/ring.h"

struct kt_log_ring {
	struct kt_ring ring;
};

extern struct kt_log_ring kt_log_ring;

/* Like kt_log_read, but skips a line whose writer has been stopped. */
bool kt_log_read_stopped(struct kt_log_reader *reader, struct kt_log_line *line);

/* Move a zeroed reader to the last `lines` lines, and return how many there are. None is formatted,
 * so an older one whose format is gone does no harm. */
size_t kt_log_seek_tail(struct kt_log_reader *reader, size_t lines);

#endif
