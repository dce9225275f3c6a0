/* Links each of Linux's reports to the earlier report that caused it. */
#ifndef KTI_OOPS_CAUSE_H
#define KTI_OOPS_CAUSE_H

#include "inspect/logs/logbook.h"

/* Add the report to the book, linked to the report that led to it. */
void kti_oops_file(struct kti_logbook *book, struct kti_logged *report);

/* Once all reports are filed, mark those that came before the cause of each boot's end. */
void kti_oops_mark_survived(struct kti_logbook *book);

/* Give the KASLR offset that a panic prints to the other reports of its boot. */
void kti_oops_share_load_offset(struct kti_logbook *book, const struct kti_logged *from);

#endif
