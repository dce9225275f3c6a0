/* A print format, as in an event's `format` file: a quoted printf format and its arguments. */
#ifndef KTI_FTRACE_FORMAT_H
#define KTI_FTRACE_FORMAT_H

#include "inspect/os/linux/ftrace/node.h"

#define KTI_STARS 2

struct kti_format_piece {
	struct kti_conversion conversion;
	const struct kti_node *stars[KTI_STARS], *argument; /* NULL where it takes none */
};

typedef KTI_VECTOR(struct kti_format_piece) kti_print_format;

/* What it calls or names that we do not know is no error here: that fails the printer, if a record
 * makes it matter. The fields must outlive the pieces. */
KTI_CHECKED struct kti_error *kti_format_compile(const char *text, struct kti_format_scope scope,
						 kti_print_format *pieces);

/* Print the printer's record, leaving out the first few conversions and all before them. */
void kti_format_print(struct kti_printer *printer, const kti_print_format *pieces, size_t skipped);

#endif
