/* What ends the program early: signals, an input that shrinks, and running out of memory. */
#ifndef KTI_FATAL_H
#define KTI_FATAL_H

/* Call this before anything else in main. */
void kti_install_signal_handlers(void);

#endif
