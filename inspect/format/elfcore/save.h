/* Writes a core of libkt's, whatever its form, as a plain ELF core. */
#ifndef KTI_SAVE_H
#define KTI_SAVE_H

#include <stdio.h>

#include "inspect/format/core.h"

/* Memory that the core lacks is listed as such, never as zeros. Returns the file's size.
 * If the core has `virtual`, the caller appends each segment's stored bytes from there. */
uint64_t kti_core_save(const struct kti_core *core, struct kti_arena *arena, FILE *file);

#endif
