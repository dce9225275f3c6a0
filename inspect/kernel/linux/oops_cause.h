/* What one of Linux's reports says about those before it. */
#ifndef KTI_OOPS_CAUSE_H
#define KTI_OOPS_CAUSE_H

#include "inspect/kernel/logbook.h"

/* Add it to the book, tied to the report that led to it. */
void kti_oops_file(struct kti_logbook *book, struct kti_logged *report);

/* An offset that a panic prints holds for its whole boot. */
void kti_oops_share_load_offset(struct kti_logbook *book, const struct kti_logged *from);

#endif
