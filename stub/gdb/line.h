/* The debugger's line, which may be slow, lose bytes, and have only a small FIFO. Use it with the
 * world stopped, or while holding kt_gdb.line_is_busy. */
#ifndef KT_STUB_LINE_H
#define KT_STUB_LINE_H

#include "stub/gdb/gdb.h"

/* Pass a byte on. Returns whether the client, or someone at a terminal, wants the world stopped. */
bool kt_line_take(uint8_t byte, bool is_stopped);

/* While the world runs: take what has come. Returns the same. */
bool kt_line_poll(void);

/* In a stop, for each round of silence from 1 on. */
void kt_line_idle(unsigned round);

/* Have a client that awaits a stop, or a monitor command's end, show this text. Returns how much of
 * it was taken: less than all means that the client has gone. */
size_t kt_line_print(const char *text, size_t len);

/* Give the client a moment to acknowledge the last reply. */
void kt_line_finish(void);

#endif
