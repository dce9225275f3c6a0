/* The kernel's log. */
#ifndef KTI_LINUX_PRINTK_H
#define KTI_LINUX_PRINTK_H

#include "inspect/os/linux/linux.h"

/* As kti_target_ops says. It needs neither symbols nor types. */
void kti_linux_log(struct kti_query *q, kti_lines *lines);
/* Whether the kernel itself, and no process, wrote a line that has the text. */
bool kti_linux_has_logged(const kti_lines *lines, const char *text);

/* Append the lines that had not yet reached the log. They have no time. */
void kti_linux_pending_lines(struct kti_query *q, kti_lines *lines);

#endif
