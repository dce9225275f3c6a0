/* The report's file: a fixed page, and after it the data that the page's script shows. */
#ifndef KTI_PAGE_H
#define KTI_PAGE_H

#include <stdio.h>

#include "inspect/model/value.h"

enum kti_page_form {
	KTI_PAGE_JSON,
	KTI_PAGE_TEXT, /* which shows where scripts do not run */
	KTI_PAGE_SVG,  /* of our own making, with the target's text escaped already */
};

void kti_page_begin(FILE *file);

/* Embed data that the page's script looks up by name. No JSON or text can become markup. */
void kti_page_add(FILE *file, const char *name, enum kti_page_form form, const char *content);
void kti_page_add_value(FILE *file, const char *name, const struct kti_value *value);

#endif
