/* Types by name and by symbol, from the kernel and from each of its modules.
 *
 * A name is sought where it is cheapest first: in the kernel's BTF (or its DWARF, if it has no
 * BTF), in each module's BTF, in the rest of the kernel's DWARF, and last in the DWARF of modules
 * that have no BTF. "loop::loop_device" is sought only in the module loop, if no namespace has it.
 */
#ifndef KTI_FINDER_H
#define KTI_FINDER_H

#include "inspect/debug/object/program.h"

enum kti_effort {
	/* For adapters, which often probe for a name: BTF's form of a type will do, and a module is
	 * searched only if the name begins with the module's. */
	KTI_QUICK,
	/* For users: DWARF's form where there is one, since BTF flattens arrays of arrays. */
	KTI_EXACT,
};

/* Each look-up succeeds with *type set to NULL if it finds nothing. */

KTI_CHECKED struct kti_error *kti_find_type(struct kti_program *program, enum kti_effort effort,
					    enum kti_kind kind, const char *name,
					    struct kti_type **type);
/* *type is the enum that has the enumerator. */
KTI_CHECKED struct kti_error *kti_find_enumerator(struct kti_program *program,
						  enum kti_effort effort, const char *name,
						  struct kti_type **type, uint64_t *value);
/* `declaration` is as for kti_global, or NULL for the adapter's own declaration, if it has one. */
KTI_CHECKED struct kti_error *kti_find_symbol_type(struct kti_program *program,
						   enum kti_effort effort, struct kti_place place,
						   const char *declaration, struct kti_type **type);

#endif
