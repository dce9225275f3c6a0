/* The items that describe libkt's buffers. */
#ifndef KT_PANIC_LAYOUTS_H
#define KT_PANIC_LAYOUTS_H

#include "panic/encode.h"

/* All that have been published, to a struct kt_encoder. */
void kt_encode_layouts(void *encoder);

#endif
