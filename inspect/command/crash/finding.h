/* A sanitizer's report, as fields and as text. */
#ifndef KTI_COMMAND_FINDING_H
#define KTI_COMMAND_FINDING_H

#include "inspect/model/finding.h"
#include "inspect/render/screen.h"

/* Adds `sanitizer`, which is null if `finding` is. */
void kti_put_finding(struct kti_value *row, const struct kti_finding *finding);
void kti_show_finding(struct kti_screen *screen, const struct kti_value *row);

#endif
