/* A typed object of the target, as a field and as text. */
#ifndef KTI_COMMAND_OBJECT_H
#define KTI_COMMAND_OBJECT_H

#include "inspect/command/command.h"

/* Add a field, with its text in the query's arena. A part that cannot be read is null, and leaves
 * an error in the query. Returns whether enough was read for the field to be worth showing. */
bool kti_put_object(struct kti_query *q, struct kti_value *parent, const char *key,
		    struct kti_object object);

/* Show such a field from within a line. Further lines are indented. */
void kti_show_object(struct kti_screen *screen, const struct kti_value *value, size_t indent,
		     bool hex);

/* The text that a `char *` leads to, or an `unsigned char *` if it is printable. Otherwise NULL. */
const char *kti_pointed_text(struct kti_object pointer, struct kti_arena *arena);

#endif
