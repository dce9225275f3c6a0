/* Addresses as the kernel names them, which is not always as a debugger would. */
#ifndef KTI_FTRACE_SYMBOLS_H
#define KTI_FTRACE_SYMBOLS_H

#include <stdio.h>

#include "inspect/base/buffer.h"
#include "inspect/os/linux/linux.h"

#define KTI_KSYM_CACHE_BITS 12

struct kti_ksym {
	uint64_t asked;
	const char *name;   /* NULL if the address has none */
	const char *module; /* NULL for the kernel */
	uint64_t start, size;
};

/* The caller sets `program` and `arena`, and zeroes the rest. */
struct kti_ksyms {
	struct kti_program *program;
	struct kti_arena *arena;

	bool is_loaded;
	struct kti_symtab table; /* in order of address, with the kernel's choice of alias first */
	struct kti_span named;
	bool names_data;
	struct kti_ksym cache[1 << KTI_KSYM_CACHE_BITS];
};

/* The result lasts until the next call. */
const struct kti_ksym *kti_ksym_at(struct kti_ksyms *symbols, uint64_t address);

/* As in "name [module]", or "name+0x10/0x40 [module]"; in hex if it has no name. `ahead` is 1 for
 * a return address, which may lie just past its function. */
void kti_ksym_put(struct kti_ksyms *symbols, struct kti_buffer *out, uint64_t address,
		  bool with_offset, unsigned ahead);

/* Write all symbols as /proc/kallsyms has them. */
void kti_ksyms_list(struct kti_ksyms *symbols, FILE *file);

#endif
