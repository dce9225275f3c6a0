/* When the machine crashed. */
#ifndef KTI_COMMAND_SYSTEM_H
#define KTI_COMMAND_SYSTEM_H

#include "inspect/command/command.h"
#include "inspect/model/system.h"

/* Fill in what the target knows. What went wrong is returned, and not reported. */
KTI_CHECKED struct kti_error *kti_read_dates(struct kti_call *call, struct kti_dates *dates);

/* In seconds since 1970, or KTI_UNKNOWN. `cause` is NULL if the kernel had not crashed. */
int64_t kti_crashed_at(const struct kti_dates *dates, const struct kti_panic *cause);

#endif
