/* Output that never waits for its reader, so that a pager or a full pipe holds no kernel stopped.
 * A thread writes it out, in one order for all streams. */
#ifndef KTI_BACKLOG_H
#define KTI_BACKLOG_H

#include <stdbool.h>
#include <stdio.h>

/* Put stdout and stderr behind the backlog. */
void kti_backlog_begin(void);
/* Wait until all is written, or until Ctrl-C. Returns the errno of a failed write to stdout, or 0.
 */
int kti_backlog_end(void);

/* A stream that takes over the descriptor: an ordinary one, unless the backlog has begun. */
FILE *kti_backlog_open(int fd);

/* Returns whether all was written within that time. */
bool kti_backlog_drain(int ms);

#endif
