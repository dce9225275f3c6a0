/* The summary's account of the machine's state. */
#ifndef KTI_VITALS_H
#define KTI_VITALS_H

#include "inspect/command/command.h"

/* Adds `uptime_ns`, `load`, `taint`, `memory_total`, `memory_free` and `hints`. */
void kti_put_vitals(struct kti_value *row, const struct kti_vitals *vitals);

/* These two print within a line, and add no newline. */
void kti_show_state(struct kti_screen *screen, const struct kti_value *row);
/* As in "at 0:01:05, ", or nothing for null. */
void kti_show_when(struct kti_screen *screen, const struct kti_value *time);

#endif
