/* The kernel's printf, which differs from C's and has many kinds of %p. */
#ifndef KTI_FTRACE_PRINTF_H
#define KTI_FTRACE_PRINTF_H

#include <endian.h>

#include "inspect/kernel/linux/ftrace/symbols.h"

#define KTI_UNSTATED INT32_MIN
#define KTI_STARRED INT32_MAX

/* A conversion, and the plain text before it. */
struct kti_conversion {
	const char *before;
	size_t before_len;
	char letter; /* NUL after the last one */
	bool is_left, is_zeroed, is_alternate;
	char plus;    /* what stands before a number that is not negative, or NUL */
	uint8_t size; /* of an integer */
	int32_t width, precision;
	char kind[8]; /* what follows %p */
};

/* A number, or if there is a `start`, a pointer that far into bytes of our own. */
struct kti_datum {
	uint64_t number;
	const uint8_t *start;
	size_t size;
};

/* What formatting needs of the kernel. */
struct kti_printer {
	struct kti_ksyms *symbols;
	struct kti_map strings; /* those read from the kernel, by address; free it when done */

	struct kti_cursor record;
	struct kti_buffer out;
	struct kti_buffer spare; /* for strings that are made on the way */
	const char *failure;     /* why `out` is not to be used, or NULL */
};

/* Yields 0, for the caller to return. */
static inline struct kti_datum kti_printer_fail(struct kti_printer *printer, const char *why)
{
	if (!printer->failure)
		printer->failure = why;
	return (struct kti_datum){ 0 };
}

/* As kti_decode, for the little-endian machines that the adapter knows, and much faster. */
static inline uint64_t kti_little(const uint8_t *bytes, size_t size)
{
	uint64_t number = 0;

	if (size == 8)
		memcpy(&number, bytes, 8);
	else if (size == 4)
		memcpy(&number, bytes, 4);
	else
		return kti_decode(bytes, size, false);
	return le64toh(number);
}

/* Cut a number to `size` bytes, from 1 to 8, and extend it again. */
static inline uint64_t kti_fit(uint64_t number, size_t size, bool is_signed)
{
	size_t spare = 64 - 8 * size;

	return is_signed ? (uint64_t)((int64_t)(number << spare) >> spare)
			 : number << spare >> spare;
}

/* False if the next one is not valid. */
bool kti_conversion_take(const char **format, struct kti_conversion *conversion);
/* Replace the first star with this argument. */
void kti_conversion_star(struct kti_conversion *conversion, uint64_t argument);

/* The conversion alone, which must have no star left. */
void kti_printer_convert(struct kti_printer *printer, const struct kti_conversion *conversion,
			 struct kti_datum argument);
/* Text within the conversion's width and precision. */
void kti_printer_pad(struct kti_printer *printer, const struct kti_conversion *conversion,
		     const char *text, size_t len);
/* A format, with its arguments packed as trace_printk does. */
void kti_printer_unpack(struct kti_printer *printer, const char *format, struct kti_cursor packed);

/* Both fail the printer, and yield NULL, if that cannot be read. */
const uint8_t *kti_printer_bytes(struct kti_printer *printer, struct kti_datum pointer,
				 uint64_t len);
const char *kti_printer_string(struct kti_printer *printer, uint64_t address);

/* pointer.c */

void kti_printer_pointer(struct kti_printer *printer, const struct kti_conversion *conversion,
			 struct kti_datum pointer);
/* With no separator if that is NUL. */
void kti_put_hex(struct kti_buffer *out, const uint8_t *bytes, size_t len, char separator);
void kti_put_bitmap(struct kti_buffer *out, const uint8_t *bytes, size_t bits);

#endif
