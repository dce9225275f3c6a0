/* The buffers and hooks that subsystems have added to the panic record. */
#ifndef KT_PANIC_PARTS_H
#define KT_PANIC_PARTS_H

#include <kt/panic.h>

#include "panic/encode.h"

/* With the world stopped: run one part's hook, and add its bytes. `cpu` is that of the panic
 * that carried it, or KT_NO_CPU. */
void kt_encode_part(struct kt_encoder *encoder, struct kt_panic_part *part, uint32_t cpu);

/* The same for each that is registered. */
void kt_encode_parts(struct kt_encoder *encoder);

#endif
