/* A typed object of the target, as a field and as text. */
#ifndef KTI_COMMAND_OBJECT_H
#define KTI_COMMAND_OBJECT_H

#include "inspect/command/command.h"

/* A part that cannot be read is null, and is an error. *is_shown says whether enough was read for
 * the field to be worth showing even so. */
KTI_CHECKED struct kti_error *kti_put_object(struct kti_value *parent, const char *key,
					     struct kti_object object, bool *is_shown);

/* From within a line. Further lines are indented. */
void kti_show_object(struct kti_screen *screen, const struct kti_value *value, size_t indent,
		     bool hex);

/* The text at an address if `pointer` is a char *, or else NULL. */
const char *kti_pointed_text(struct kti_object pointer, uint64_t address, struct kti_arena *arena);

#endif
