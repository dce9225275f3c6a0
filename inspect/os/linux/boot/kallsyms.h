/* The kernel's own table of symbols. */
#ifndef KTI_LINUX_KALLSYMS_H
#define KTI_LINUX_KALLSYMS_H

#include "inspect/os/linux/linux.h"

#define KTI_KALLSYMS_TOKENS 256
#define KTI_KALLSYMS_MAX (1 << 22)

/* The addresses of its parts. */
struct kti_kallsyms {
	uint64_t count, names, token_table, token_index;
	/* Nothing marks where the symbols' addresses are, so a search yields several guesses. */
	struct kti_kallsyms_addresses {
		uint64_t start;
		size_t entry_size; /* 4 for an offset, 8 for an address, and 0 after the last guess
				    */
		uint64_t base_at;  /* of what the offsets count from, or 0 */
	} guesses[5];
};

/* kallsyms_search.c */

/* Fails with KTI_ENOTFOUND if the kernel has no such table. */
KTI_CHECKED struct kti_error *kti_linux_seek_kallsyms(struct kti_program *program,
						      struct kti_kallsyms *found);

/* symbols.c */

/* Whether a name that starts with an underscore is one of the linker's marks. */
bool kti_linux_is_mark(const char *name, size_t len);

/* A symbol from a line of kallsyms or System.map. It has no address yet. */
static inline struct kti_symbol kti_linux_symbol(char letter, const char *name, size_t len)
{
	bool is_mark = *name == '_' && kti_linux_is_mark(name, len);

	return (struct kti_symbol){ .name = name,
				    .kind = is_mark ? KTI_SYMBOL_LABEL : KTI_SYMBOL_OBJECT,
				    .is_global = letter >= 'A' && letter <= 'Z' };
}

/* Tell functions from variables, in a table that has its addresses and its index. */
void kti_linux_mark_code(struct kti_symtab *symtab);
/* Where VMCOREINFO says that a symbol is, or 0. */
uint64_t kti_linux_stated_address(struct kti_program *program, const char *name);
/* The name of a symbol that VMCOREINFO has elsewhere than the table does, or NULL. */
const char *kti_linux_misplaced_symbol(struct kti_program *program,
				       const struct kti_symtab *symtab);

#endif
