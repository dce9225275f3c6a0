/* The buffers and hooks that subsystems have added to the panic record. */
#ifndef KT_PANIC_PARTS_H
#define KT_PANIC_PARTS_H

/* With the world stopped: run each part's hook, and add its bytes to the struct kt_encoder. */
void kt_encode_carried_parts(void *encoder);
void kt_encode_registered_parts(void *encoder);

#endif
