/* What ends the program early: signals, an input that shrinks, and running out of memory. */
#ifndef KTI_FATAL_H
#define KTI_FATAL_H

/* Call it first. */
void kti_install_signal_handlers(void);

#endif
