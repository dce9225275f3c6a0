/* A table of symbols at their run-time addresses. */
#ifndef KTI_SYMTAB_H
#define KTI_SYMTAB_H

#include "inspect/base/alloc.h"

enum kti_symbol_kind {
	KTI_SYMBOL_FUNCTION,
	KTI_SYMBOL_OBJECT,
	KTI_SYMBOL_LABEL,    /* an address with no type, from assembly or the linker */
	KTI_SYMBOL_ABSOLUTE, /* a number, and not a place */
};

struct kti_symbol {
	uint64_t address;
	uint64_t size;         /* 0 if it is not known */
	const char *name;      /* demangled, once its table is indexed */
	uint64_t limit;        /* the end of its section, as far as a label can reach */
	uint64_t link_address; /* as the debug information has it */
	uint64_t neighbour;    /* the link address of a function in the same source file, or 0 */
	uint8_t kind;
	bool is_code;
	bool is_global;
	bool is_demangled; /* its other two names then follow the NUL of `name` */
};

/* The symbol's name as the linker has it. */
const char *kti_symbol_linkage_name(const struct kti_symbol *symbol);
/* The symbol's name as kti_plain_name gives it. */
const char *kti_symbol_plain_name(const struct kti_symbol *symbol);
/* Whether `name` is any of the symbol's three names. */
bool kti_symbol_is_called(const struct kti_symbol *symbol, const char *name);

/* False for the marks that an assembler leaves, such as arm64's $x before code. */
static inline bool kti_is_symbol_name(const char *name)
{
	return *name && *name != '$' && (name[0] != '.' || name[1] != 'L');
}

/* A zeroed table is empty. Push all symbols before the first look-up. */
struct kti_symtab {
	KTI_VECTOR(struct kti_symbol) symbols;
	struct kti_symbol_buckets *by_address; /* made on first use */
	KTI_VECTOR(uint32_t) by_name; /* hashes the first `count` symbols, numbered from 1 */
};

/* Demangle the names, and make look-ups by name fast for as long as no more symbols are pushed. */
void kti_symtab_index(struct kti_symtab *symtab, struct kti_arena *arena);

/* The symbol that covers an address, or NULL. Of several, the nearest and then the best named. */
const struct kti_symbol *kti_symtab_at(struct kti_symtab *symtab, struct kti_arena *arena,
				       uint64_t address);

/* The `neighbour` of the nearest symbol at or below an address that has one, or 0. The linker keeps
 * a source file's variables together, so a global is in that file or in one soon after it. */
uint64_t kti_symtab_neighbour(struct kti_symtab *symtab, struct kti_arena *arena, uint64_t address);

/* The symbol of that name, a global one for choice, or NULL. Adds to *count how many there are. */
const struct kti_symbol *kti_symtab_find(const struct kti_symtab *symtab, const char *name,
					 size_t *count);

#endif
