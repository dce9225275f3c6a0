/* The one printf for a target's formats: libkt's, Linux's and D's. Each caller scans a conversion
 * with kt_scan_spec, finds its argument in its own way, and lays the value out here. */
#ifndef KTI_PRINTF_H
#define KTI_PRINTF_H

#include <kt/abi/format.h>

#include "inspect/base/buffer.h"
#include "inspect/base/cursor.h"

/* No conversion adds more than this to its width, its precision and its text. */
#define KTI_MAX_DIGITS 32

/* Unlike in C, Linux prints 0 as "0x0" for %#x and as "0" for %.0d, and a precision does not cancel
 * its 0 flag. */
enum kti_printf_rules {
	KTI_AS_C,
	KTI_AS_LINUX,
};

/* The spec must have no star left. For an integer its conversion is one of "diuoxX", and its size
 * is from 1 to 8. */
void kti_printf_integer(struct kti_buffer *out, const struct kt_spec *spec, uint64_t number,
			enum kti_printf_rules rules);
void kti_printf_text(struct kti_buffer *out, const struct kt_spec *spec, const char *text,
		     size_t len);

#endif
