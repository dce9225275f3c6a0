/* The last sink of every command: it prints rows as JSON, or as text. */
#ifndef KTI_PRINTER_H
#define KTI_PRINTER_H

#include "inspect/command/command.h"

/* A row with the command's own columns goes to its `show`, if it has one. Any other row, such as
 * the one that `count` makes, is shown in a table. The sink must be ended. */
struct kti_row_sink *kti_printer(struct kti_call *call);

#endif
