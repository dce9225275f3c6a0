/* What one of Linux's reports says about those before it. */
#ifndef KTI_OOPS_CAUSE_H
#define KTI_OOPS_CAUSE_H

#include "inspect/kernel/logbook.h"

/* Add it to the book, tied to the report that led to it. */
void kti_oops_file(struct kti_logbook *book, struct kti_logged *report);

/* Once all are filed, mark those that came before the cause of each boot's end. */
void kti_oops_mark_survived(struct kti_logbook *book);

/* An offset that a panic prints holds for its whole boot. */
void kti_oops_share_load_offset(struct kti_logbook *book, const struct kti_logged *from);

#endif
