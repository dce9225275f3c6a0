/* The variables of a kernel that was built without CONFIG_KALLSYMS_ALL, whose table of symbols has
 * only its functions. Each is sought when it is first wanted. */
#ifndef KTI_LINUX_VARIABLES_H
#define KTI_LINUX_VARIABLES_H

#include "inspect/os/linux/boot/rodata.h"

struct kti_linux_variables {
	struct kti_linux_rodata rodata;
	struct kti_cursor data;  /* the variables that have initial values, once they are read */
	struct kti_map exports;  /* the address of each exported symbol, by name */
	struct kti_map exported; /* the same, by address */
	bool has_exports;
	struct kti_map symbols; /* by name, for each that has been sought */
};

/* variables.c */

/* Set the kernel's `variables`, if its symbols lack them. */
void kti_linux_seek_variables(struct kti_linux *kernel);
/* As kti_program_ops says. */
const struct kti_symbol *kti_linux_infer_symbol(struct kti_program *program, const char *name);
void kti_linux_close_variables(struct kti_linux *kernel);

/* exports.c */

/* Fill `exports` and `exported`. */
void kti_linux_read_exports(struct kti_query *q, struct kti_linux_variables *variables);

/* trails.c */

/* Where the functions that use a variable have it; KTI_NOWHERE if they do not tell, and 0 if the
 * kernel does not have them. */
uint64_t kti_linux_follow_trail(struct kti_query *q, const char *name);

#endif
