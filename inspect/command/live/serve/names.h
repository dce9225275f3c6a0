/* For a debugger that has no image: an ELF file of nothing but symbols. */
#ifndef KTI_SERVE_NAMES_H
#define KTI_SERVE_NAMES_H

#include "inspect/debug/object/program.h"

/* Whether a debugger can read the module's own file. */
static inline bool kti_has_plain_image(const struct kti_module *module)
{
	return module->image && !module->image->file.archive;
}

/* Write the symbols of the kernel and the modules that have no such file, at their run-time
 * addresses, to a new file. Fails with KTI_ENOTFOUND, and makes no file, if there are none. */
KTI_CHECKED struct kti_error *kti_write_names(struct kti_program *program, const char *path,
					      struct kti_arena *arena);

#endif
