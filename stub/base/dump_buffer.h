#ifndef KT_STUB_DUMP_BUFFER_H
#define KT_STUB_DUMP_BUFFER_H

/* As kt_panic_init was given it, or NULL. The self-test lies below the panic path, and reads it
 * here. */
extern const void *kt_dump_buffer;

#endif
