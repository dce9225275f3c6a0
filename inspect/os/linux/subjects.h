/* All that is known of Linux beyond the core that every kernel has. */
#ifndef KTI_LINUX_SUBJECTS_H
#define KTI_LINUX_SUBJECTS_H

#include "inspect/model/subject.h"

/* The list ends with NULL. */
extern const struct kti_subject *const kti_linux_subjects[];

#endif
