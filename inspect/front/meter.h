/* A line on the terminal that says how far long work has come. It appears after a second without
 * output, and only if standard error is a terminal. */
#ifndef KTI_METER_H
#define KTI_METER_H

#include <stdio.h>

/* `output` is where rows go until kti_meter_end, or NULL if there are none. */
void kti_meter_begin(FILE *output);
/* Wipe the line. This may be called at any time. */
void kti_meter_end(void);

#endif
