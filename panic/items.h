/* The items that both the panic record and a core's index hold. */
#ifndef KT_PANIC_ITEMS_H
#define KT_PANIC_ITEMS_H

#include "panic/encode.h"
#include "stub/stop/threads.h"

/* Which kernel this is, and on what machine. */
void kt_encode_system(struct kt_encoder *encoder);

/* The walk's current thread, with its registers. */
void kt_encode_thread(struct kt_encoder *encoder, struct kt_thread_walk *walk);

#endif
