/* Text for people. All of it passes through here, so nothing from a target can reach a terminal
 * as a control character. */
#ifndef KTI_SCREEN_H
#define KTI_SCREEN_H

#include <stdio.h>

#include "inspect/base/report.h"
#include "inspect/command/value.h"

struct kti_screen {
	FILE *file;
	bool colour;
	size_t width; /* for the lines that are clipped */
	size_t column;
	bool clipping; /* end this line at `width` */
};

enum kti_style {
	KTI_PLAIN,
	KTI_HEADING,
	KTI_ALARM,
	KTI_NAME,
	KTI_PATH,
	KTI_FAINT,
};

/* Control characters, newline among them, are shown as C escapes. */
void kti_print(struct kti_screen *screen, enum kti_style style, const char *format, ...)
	KTI_PRINTF(3, 4);
/* The same for text that needs no formatting, and much faster. */
void kti_write(struct kti_screen *screen, enum kti_style style, const char *text, size_t len);
void kti_newline(struct kti_screen *screen);
/* Pad to a column, with at least one space unless the line is empty. */
void kti_tab(struct kti_screen *screen, size_t column);

/* A line for each of its messages, which are then cleared. */
void kti_print_report(struct kti_screen *screen, const char *prefix, struct kti_report *report);

/* A value that is no list or record. Null is "-". */
void kti_print_scalar(struct kti_screen *screen, enum kti_style style,
		      const struct kti_value *value);

struct kti_column {
	const char *key;
	const char *title;
	size_t width;
};

/* A row of a table, whose columns end with a NULL key; before the first row, their titles. */
void kti_print_table(struct kti_screen *screen, const struct kti_column *columns,
		     const struct kti_value *row, bool is_first);

#endif
