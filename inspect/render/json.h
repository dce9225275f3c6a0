#ifndef KTI_JSON_H
#define KTI_JSON_H

#include <stdio.h>

#include "inspect/model/value.h"

/* Write a value on one line, with no newline. Bytes that are not UTF-8 become U+FFFD. */
void kti_json_write(FILE *file, const struct kti_value *value);

#endif
