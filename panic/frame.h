/* The frames of a compressed core. See <kt/abi/core.h>. */
#ifndef KT_PANIC_FRAME_H
#define KT_PANIC_FRAME_H

#include <kt/abi/core.h>
#include <kt/base.h>

/* The frame for a block, or with NULL the last one. It lasts until the next call. */
const uint8_t *kt_frame(uint32_t id, uint32_t number, const uint8_t *block, size_t *len);

#endif
