/* Loading a kernel's symbols, types and modules, from its files or from the dump itself. */
#ifndef KTI_LINUX_BOOT_H
#define KTI_LINUX_BOOT_H

#include "inspect/os/linux/linux.h"

/* load.c */

/* Set `named_image`, or else the reason why there is none. Fails only for a wrong one. */
KTI_CHECKED struct kti_error *kti_linux_find_image(struct kti_linux *kernel);
/* The KASLR slide. Early arm64 kernels do not state it, and need their image, which may be NULL. */
uint64_t kti_linux_slide(struct kti_linux *kernel, struct kti_image *image);
void kti_linux_load(struct kti_program *program);
/* The kernel's symbols if they are loaded, and otherwise only what the dump has. It may be empty.
 */
const struct kti_symtab *kti_linux_symbols(struct kti_program *program);

/* given.c */

/* Take any System.map and BTF out of `images`, and refuse each file that is of another kernel. */
KTI_CHECKED struct kti_error *kti_linux_use_given(struct kti_linux *kernel);

/* bare_types.c */
void kti_linux_use_bare_types(struct kti_linux *kernel);

/* kallsyms.c */
KTI_CHECKED struct kti_error *kti_linux_read_kallsyms(struct kti_program *program,
						      struct kti_symtab *found);

/* types.c */
KTI_CHECKED struct kti_error *kti_linux_read_btf(struct kti_program *program);
struct kti_error *kti_linux_load_btf(struct kti_program *program, struct kti_module *module);
const char *kti_linux_declaration_of(const char *variable);

/* modules.c */
struct kti_error *kti_linux_list_modules(struct kti_program *program);
struct kti_error *kti_linux_load_symbols(struct kti_program *program, struct kti_module *module);
struct kti_image *kti_linux_find_module(struct kti_program *program, struct kti_module *module);

/* package.c */

/* The package that has the kernel's debug information. NULL if the distribution is not known. */
const char *kti_linux_package(struct kti_linux *kernel);
/* The host name of the first UTS namespace, or NULL. */
const char *kti_linux_hostname(struct kti_linux *kernel);

#endif
