/* A script's events as rows. */
#ifndef KTI_PROBE_ROWS_H
#define KTI_PROBE_ROWS_H

#include "inspect/command/command.h"
#include "inspect/dtrace/consumer.h"

/* A consumer's `deliver`, whose argument is the call. */
KTI_CHECKED struct kti_error *kti_emit_probe_event(void *call, const struct kti_d_event *event);
KTI_CHECKED struct kti_error *kti_emit_probe(struct kti_call *call, const struct kti_probe *probe,
					     uint32_t id);
void kti_show_probe_row(struct kti_screen *screen, const struct kti_value *row, bool is_first);

/* Print a message on standard error at once. The call's report waits until the script ends. */
void kti_probe_notice(struct kti_screen *screen, const char *text);

#endif
