/* Objects of any size up to 32 KiB, under the eye of the address sanitizer. */
#ifndef HEAP_H
#define HEAP_H

#include <kt/base.h>

/* NULL if it is too large. */
void *kmalloc(size_t size);
void kfree(void *object);

#endif
