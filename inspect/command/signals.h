/* However the process ends or is suspended, a kernel that it stopped runs on, and no half-written
 * file is left. */
#ifndef KTI_COMMAND_SIGNALS_H
#define KTI_COMMAND_SIGNALS_H

#include <signal.h>

/* Handle each signal whose action is the default and would end or suspend the process. The signal
 * still does that afterwards. */
void kti_signals_catch(sigset_t *caught);
void kti_signals_restore(const sigset_t *caught);

/* Resume the kernels and remove the drafts. A signal handler may call it. */
void kti_abandon_work(void);

#endif
