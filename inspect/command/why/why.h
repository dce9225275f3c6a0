/* Findings as fields and as text, for `why` and the summary. */
#ifndef KTI_WHY_H
#define KTI_WHY_H

#include "inspect/command/command.h"
#include "inspect/model/diagnosis.h"

extern const struct kti_column kti_diagnosis_columns[];

void kti_put_diagnosis(struct kti_value *row, const struct kti_diagnosis *diagnosis);
/* As in "Use after free (proved)". Prints within a line. */
void kti_show_diagnosis_title(struct kti_screen *screen, const struct kti_value *row);

#endif
