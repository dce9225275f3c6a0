/* Rows as an aligned table, from the columns that each row names. */
#ifndef KTI_RENDER_TABLE_H
#define KTI_RENDER_TABLE_H

#include "inspect/render/screen.h"

/* Set `screen` and zero the rest. Unless the columns declare their widths, the first rows are held
 * back to be measured. A later cell that does not fit pushes the rest of its line aside. */
struct kti_table {
	struct kti_screen *screen;
	bool is_vertical; /* a line for each cell, with its title before it */

	struct kti_arena arena, scratch;
	KTI_VECTOR(struct kti_value *) held;
	size_t *widths; /* NULL until the titles are shown */
};

void kti_table_add(struct kti_table *table, const struct kti_value *row);
/* Show the rows that are held back, and make ready for another table. */
void kti_table_end(struct kti_table *table);

/* As in "1.5 MiB", "250 ms" or "2024-05-01 12:00:00 UTC". Null is "-", or "?" if it has a reason.
 */
const char *kti_value_text(struct kti_arena *arena, const struct kti_value *value,
			   enum kti_unit unit);

#endif
