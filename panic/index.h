/* A core's index: every thread, and where and how libkt's own buffers are laid out. */
#ifndef KT_PANIC_INDEX_H
#define KT_PANIC_INDEX_H

#include "panic/encode.h"

/* Write a whole record of at most `limit` bytes, and return its length. */
size_t kt_index_write(kt_sink_fn *write, void *sink, size_t limit);

#endif
