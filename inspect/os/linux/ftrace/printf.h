/* What Linux's printf adds to lang/printf.h: its kinds of %p, and arguments that lie in a record.
 */
#ifndef KTI_FTRACE_PRINTF_H
#define KTI_FTRACE_PRINTF_H

#include "inspect/lang/printf.h"
#include "inspect/os/linux/ftrace/symbols.h"

/* A conversion, and the plain text before it. */
struct kti_conversion {
	const char *before;
	size_t before_len;
	struct kt_spec spec; /* its conversion is 0 after the last; its width may be KT_SPEC_NONE */
	char kind[8];        /* what follows %p */
};

/* A number, or if there is a `start`, a pointer that far into bytes of our own. */
struct kti_format_value {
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
static inline struct kti_format_value kti_printer_fail(struct kti_printer *printer, const char *why)
{
	if (!printer->failure)
		printer->failure = why;
	return (struct kti_format_value){ 0 };
}

/* A number in the record's byte order. */
static inline uint64_t kti_printer_number(const struct kti_printer *printer, const uint8_t *bytes,
					  size_t size)
{
	return kti_decode(bytes, size, printer->record.big_endian);
}

/* Scan up to the end of the next conversion. False if that is not valid. */
bool kti_conversion_take(const char **format, struct kti_conversion *conversion);
/* Replace the first star with this argument. */
void kti_conversion_star(struct kti_conversion *conversion, uint64_t argument);

/* Print the conversion without the text before it. It must have no star left. */
void kti_printer_convert(struct kti_printer *printer, const struct kti_conversion *conversion,
			 struct kti_format_value argument);
/* A format, with its arguments packed as trace_printk does. */
void kti_printer_unpack(struct kti_printer *printer, const char *format, struct kti_cursor packed);

/* Both fail the printer, and yield NULL, if the data cannot be read. */
static inline const uint8_t *kti_printer_bytes(struct kti_printer *printer,
					       struct kti_format_value pointer, uint64_t len)
{
	if (pointer.start && pointer.number <= pointer.size && len <= pointer.size - pointer.number)
		return pointer.start + pointer.number;
	kti_printer_fail(printer, "its format reads outside the record");
	return NULL;
}

const char *kti_printer_string(struct kti_printer *printer, uint64_t address);

/* pointer.c */

void kti_printer_pointer(struct kti_printer *printer, const struct kti_conversion *conversion,
			 struct kti_format_value pointer);
/* Two digits for each byte, with the separator between them unless it is NUL. */
void kti_put_hex(struct kti_buffer *out, const uint8_t *bytes, size_t len, char separator);
/* A bitmap of `bits` as groups of hex digits or, if `as_list`, as ranges. */
void kti_put_bitmap(struct kti_printer *printer, struct kti_buffer *out,
		    struct kti_format_value pointer, size_t bits, bool as_list);

#endif
