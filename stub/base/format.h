#ifndef KT_STUB_FORMAT_H
#define KT_STUB_FORMAT_H

#include <kt/base.h>

/* Format into `size` bytes, which must be at least 4, and return the length. The buffer ends in
 * NUL at every moment, so that a fault on an argument keeps what came before it. Text that does
 * not fit ends in "...". */
size_t kt_vformat(char *buffer, size_t size, const char *format, va_list args) KT_PRINTF(3, 0);
size_t kt_format(char *buffer, size_t size, const char *format, ...) KT_PRINTF(3, 4);

#endif
