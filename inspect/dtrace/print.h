/* Values and aggregations as text, laid out as dtrace has them. */
#ifndef KTI_PROBE_PRINT_H
#define KTI_PROBE_PRINT_H

#include <stdio.h>

#include "inspect/dtrace/totals.h"

/* One aggregation's part of a row that printa shows. */
struct kti_cell {
	const struct kti_aggregation *aggregation;
	const struct kti_total *total;
};

void kti_print_traced(FILE *out, const struct kti_datum *datum, bool is_quiet);

/* A conversion takes the next of the data, or with an @ the next cell. */
void kti_print_formatted(FILE *out, const struct kti_decoder *decoder, const char *format,
			 const kti_data *data, const struct kti_cell *cells, size_t cell_count);

/* A row with no format. */
void kti_print_row(FILE *out, const kti_data *keys, const struct kti_cell *cells,
		   size_t cell_count);

#endif
