/* Text for people. All of it passes through here, so nothing from a target can reach a terminal
 * as a control character. */
#ifndef KTI_SCREEN_H
#define KTI_SCREEN_H

#include <stdio.h>

#include "inspect/base/report.h"
#include "inspect/model/value.h"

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
/* As kti_print, and much faster, for text that needs no formatting. */
void kti_write(struct kti_screen *screen, enum kti_style style, const char *text, size_t len);
/* Likewise for a number, after a prefix of a few characters. Zeros make up the width. */
void kti_print_number(struct kti_screen *screen, enum kti_style style, const char *before,
		      uint64_t number, unsigned base, int width);
/* FILE:LINE */
void kti_print_place(struct kti_screen *screen, const char *file, uint64_t line);
void kti_newline(struct kti_screen *screen);
/* Pad to a column, with at least one space unless the line is empty. */
void kti_tab(struct kti_screen *screen, size_t column);

/* Print a line for each of the report's messages, and clear it. */
void kti_print_report(struct kti_screen *screen, const char *prefix, struct kti_report *report);

/* A value that is no list or record. Null is "-". */
void kti_print_scalar(struct kti_screen *screen, enum kti_style style,
		      const struct kti_value *value);

#endif
