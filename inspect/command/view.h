/* Makes a command of a view that a subject declares. */
#ifndef KTI_COMMAND_VIEW_H
#define KTI_COMMAND_VIEW_H

#include "inspect/command/command.h"

struct kti_command kti_command_of_view(const struct kti_view *view);

#endif
