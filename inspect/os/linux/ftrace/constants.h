/* The enumerators that print formats name. The kernel replaces only some of them by numbers. */
#ifndef KTI_FTRACE_CONSTANTS_H
#define KTI_FTRACE_CONSTANTS_H

#include "inspect/os/linux/linux.h"

/* Set the first two, zero the map, and free that when done. */
struct kti_constants {
	struct kti_program *program;
	struct kti_arena *arena;
	struct kti_map known; /* by name and module */
};

/* As the code of that module sees it, or of the kernel if that is NULL. False if there is none,
 * or there are several that disagree. */
bool kti_constants_find(struct kti_constants *constants, struct kti_module *module,
			const char *name, uint64_t *value);

#endif
