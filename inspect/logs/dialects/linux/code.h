/* The code that a Linux report quotes around its fault. */
#ifndef KTI_OOPS_CODE_H
#define KTI_OOPS_CODE_H

#include "inspect/logs/logbook.h"

/* Read what follows "Code: ": hex numbers of one width, with the faulting one in <> or (). If the
 * text is not that, or the report's architecture is not known, the report is left alone. */
void kti_oops_code(const char *text, struct kti_logged *report, struct kti_arena *arena);

#endif
