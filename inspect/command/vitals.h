/* The summary's account of the machine's state, and of the likely story. */
#ifndef KTI_VITALS_H
#define KTI_VITALS_H

#include "inspect/command/command.h"

/* Adds `uptime_ns`, `load`, `taint`, `memory_total`, `memory_free` and `hints`. `panic` may be
 * NULL. */
void kti_put_vitals(struct kti_call *call, struct kti_value *row, const kti_threads *threads,
		    const kti_lines *lines, const struct kti_panic *panic);

/* Each within a line. */
void kti_show_state(struct kti_screen *screen, const struct kti_value *row);
/* As in "at 0:01:05, ", or nothing for null. */
void kti_show_when(struct kti_screen *screen, const struct kti_value *time);
void kti_show_hint(struct kti_screen *screen, const struct kti_value *hint);

#endif
