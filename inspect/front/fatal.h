/* However the program ends, a kernel that it stopped runs on, and no half-written file is left. */
#ifndef KTI_FATAL_H
#define KTI_FATAL_H

/* Call it first. */
void kti_prepare_for_the_worst(void);

#endif
