/* An image of the flash that libkt dumped to. See <kt/abi/flash.h>. */
#ifndef KTI_FLASH_H
#define KTI_FLASH_H

#include "inspect/io/pieces.h"

bool kti_is_flash(struct kti_cursor bytes);

/* As much of the core as was committed, which may be nothing. */
void kti_flash_unpack(struct kti_pieces *stream, struct kti_arena *arena, struct kti_cursor image);

#endif
