/* A memory operand in the source's terms, from DWARF's locations of variables. */
#ifndef KTI_NAMING_H
#define KTI_NAMING_H

#include "inspect/debug/code/listing.h"

struct kti_named_access {
	const char *expression; /* as in "conn->ops" */
	const char *pointer;    /* the variable that the base register holds, as in "conn" */
};

/* Both are NULL unless the base holds a pointer variable, and one member lies at the operand. */
struct kti_named_access kti_name_access(struct kti_program *program,
					const struct kti_instruction *instruction,
					const struct kti_access *access, struct kti_arena *arena);

#endif
