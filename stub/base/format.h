#ifndef KT_STUB_FORMAT_H
#define KT_STUB_FORMAT_H

#include <kt/abi/format.h>
#include <kt/base.h>

/* Format into `size` bytes, which must be at least 4, and return the length. The buffer ends in
 * NUL at every moment, so that a fault on an argument keeps what came before it. Text that does
 * not fit ends in "...". */
size_t kt_vformat(char *buffer, size_t size, const char *format, va_list args) KT_PRINTF(3, 0);
size_t kt_format(char *buffer, size_t size, const char *format, ...) KT_PRINTF(3, 4);

/* ---- Formatting that is put off. See kt/abi/format.h. */

#define KT_PACKED_WORDS (KT_MAX_ARGS + KT_MAX_COPIED / 8)

/* Copy the arguments, and the strings that they point to. Returns how many words that took. */
size_t kt_pack(uint64_t packed[KT_PACKED_WORDS], const char *format, const uint64_t *args,
	       size_t count);

/* Like kt_format. */
size_t kt_format_packed(char *buffer, size_t size, const char *format,
			const uint64_t packed[KT_PACKED_WORDS], size_t count);

#endif
