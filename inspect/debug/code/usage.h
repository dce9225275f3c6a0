/* How a function uses its registers, as far as its machine code proves that. */
#ifndef KTI_CODE_USAGE_H
#define KTI_CODE_USAGE_H

#include "inspect/debug/unwind/unwind.h"

/* What the registers held when the activation's function was entered. */
struct kti_entry_regs {
	const struct kti_symbol *function; /* NULL if its code could not be followed */
	uint64_t value[KTI_MAX_REGS];
	unsigned size[KTI_MAX_REGS]; /* how many low bytes of each are known */
};

/* A register is known if the function was stopped before it could change it, or if its prologue
 * copied it to a callee-saved register that nothing else in it changes. This needs libopcodes. */
struct kti_entry_regs kti_entry_regs_of(struct kti_activation *activation, struct kti_arena *arena);

#endif
