/* What registers and the words of frames point to, as fields and as text. */
#ifndef KTI_VALUES_H
#define KTI_VALUES_H

#include "inspect/command/command.h"

extern const struct kti_column kti_identity_columns[], kti_word_columns[];

/* Add a record for what the value points to, or null. */
void kti_put_identity(struct kti_value *row, const char *key, struct kti_target *target,
		      uint64_t value);

/* Add `points_to`, with such a record for each of the row's `registers` that has one. */
void kti_put_register_identities(struct kti_value *row, struct kti_target *target);
void kti_show_register_identities(struct kti_screen *screen, const struct kti_value *row);

/* Add `words` to each of the row's `frames`, which are those of the stack. */
void kti_put_words(struct kti_value *row, struct kti_target *target, const struct kti_stack *stack);
void kti_show_words(struct kti_screen *screen, const struct kti_value *frame);

#endif
