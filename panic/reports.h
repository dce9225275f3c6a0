/* The sanitizers' reports in a panic record. */
#ifndef KT_PANIC_REPORTS_H
#define KT_PANIC_REPORTS_H

#include "panic/encode.h"

/* Those that may be the cause, or else as many of the earlier ones as leave room for the log. */
void kt_encode_reports(struct kt_encoder *encoder, bool current);

#endif
