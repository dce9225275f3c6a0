/* What the tables that have only a letter, a name and an address for each symbol have in common. */
#include <stdio.h>
#include <string.h>

#include "inspect/base/match.h"
#include "inspect/os/linux/boot/kallsyms.h"
#include "inspect/os/linux/boot/vmcoreinfo.h"

/* The linker's marks, such as __sched_text_start, share addresses with functions. This is asked of
 * every symbol, so each comparison is one that the compiler can inline. */
#define STARTS_WITH(text) (len >= strlen(text) && !memcmp(name, text, strlen(text)))
#define ENDS_WITH(text) \
	(len > strlen(text) && !memcmp(name + len - strlen(text), text, strlen(text)))

bool kti_linux_is_mark(const char *name, size_t len)
{
	return STARTS_WITH("__start_") || STARTS_WITH("__stop_") || STARTS_WITH("__end_") ||
	       STARTS_WITH("_stext") || STARTS_WITH("_sinittext") || STARTS_WITH("_etext") ||
	       STARTS_WITH("_einittext") || (len == strlen("_text") && STARTS_WITH("_text")) ||
	       ENDS_WITH("_text_start") || ENDS_WITH("_text_end");
}

/* The letter does not tell code from data, since some kernels mark .data as executable. Symbols
 * have no sizes here, so a function reaches to the next, but not past the end of the code. */
static void mark_code(struct kti_symtab *symtab, const char *first, const char *last)
{
	const struct kti_symbol *start = kti_symtab_find(symtab, first, &(size_t){ 0 }),
				*end = kti_symtab_find(symtab, last, &(size_t){ 0 });

	KTI_EACH(symbol, &symtab->symbols) {
		if (!start || !end || symbol->address < start->address ||
		    symbol->address >= end->address)
			continue;
		symbol->is_code = true;
		symbol->kind =
			symbol->kind == KTI_SYMBOL_LABEL ? KTI_SYMBOL_LABEL : KTI_SYMBOL_FUNCTION;
		symbol->limit = end->address;
	}
}

void kti_linux_mark_code(struct kti_symtab *symtab)
{
	mark_code(symtab, "_stext", "_etext");
	mark_code(symtab, "_sinittext", "_einittext");
}

/* For some of its other names, VMCOREINFO has what a macro or a pointer yields. */
static const char *const stated[] = { "_stext",      "init_uts_ns",    "init_top_pgt",
				      "node_data",   "vmap_area_list", "prb",
				      "log_buf_len", "log_first_idx",  NULL };

uint64_t kti_linux_stated_address(struct kti_program *program, const char *name)
{
	uint64_t address = 0;
	char key[64];

	snprintf(key, sizeof(key), "SYMBOL(%s)", name);
	if (kti_name_in(name, stated))
		kti_vmcoreinfo_number(kti_linux_of(program)->info, key, 16, &address);
	return address;
}

const char *kti_linux_misplaced_symbol(struct kti_program *program, const struct kti_symtab *symtab)
{
	for (const char *const *name = stated; *name; name++) {
		size_t count = 0;
		const struct kti_symbol *symbol = kti_symtab_find(symtab, *name, &count);
		uint64_t address = kti_linux_stated_address(program, *name);

		if (count == 1 && address && address != symbol->address)
			return *name;
	}
	return NULL;
}
