/* Every command: those of command/, and the views of every kernel's subjects. */
#ifndef KTI_REGISTRY_H
#define KTI_REGISTRY_H

#include "inspect/command/command.h"

/* NULL past the last. */
const struct kti_command *kti_command_at(size_t index);
/* By name or alias. NULL if there is none. */
const struct kti_command *kti_command_find(const char *name);

#endif
