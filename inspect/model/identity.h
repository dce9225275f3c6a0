/* What is at an address, and so what a register or a word of memory points to. */
#ifndef KTI_IDENTITY_H
#define KTI_IDENTITY_H

#include "inspect/model/subject.h"

/* All that is true of an address; the last fact says whether it can be read. The failure of one
 * source of facts is only damage. Returns the address, which is the pointer less any tag. */
uint64_t kti_find_facts(struct kti_query *q, uint64_t pointer, kti_facts *facts);

/* "allocated", "free" or NULL. */
const char *kti_state_name(enum kti_object_state state);

struct kti_identity {
	struct kti_fact fact; /* the most telling one; its `kind` is NULL if there is none */
	int64_t offset;       /* of the value from the start of the fact's span, or 0 */
	const char *text;     /* as in "a free kmalloc-192 object +0x18", or NULL */
};

/* Name a value that may or may not be a pointer. Nothing is reported: what cannot be read only
 * goes unnamed. Among the kinds are "symbol", "percpu", "thread", "stack", "slab" and "poison". */
struct kti_identity kti_identify(struct kti_target *target, uint64_t value,
				 struct kti_arena *arena);

/* A frame's part of its stack, whose address goes to *start. Empty if it is not known. */
struct kti_cursor kti_frame_bytes(struct kti_program *program, const struct kti_frame *frame,
				  struct kti_arena *arena, uint64_t *start);

#endif
