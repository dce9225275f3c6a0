#include "inspect/debug/symtab.h"

#include <stdlib.h>
#include <string.h>

/* How many smaller symbols may lie between an address and the start of the one that covers it. */
#define MAX_NESTED 64

struct kti_symbol_key {
	uint64_t address;
	const struct kti_symbol *symbol;
};

/* Among aliases prefer a sized symbol to a marker, then a global one, then a plain name. */
static int rank(const struct kti_symbol *symbol)
{
	return (symbol->size ? 1024 : 0) + (symbol->is_global ? 512 : 0) -
	       (int)KTI_MIN(strspn(symbol->name, "_"), 255);
}

/* The best of a set of aliases sorts last. */
static int compare(const void *left, const void *right)
{
	const struct kti_symbol_key *a = left, *b = right;

	if (a->address != b->address)
		return KTI_COMPARE(a->address, b->address);

	int difference = rank(a->symbol) - rank(b->symbol);

	return difference ? difference : strcmp(b->symbol->name, a->symbol->name);
}

static void sort(struct kti_symtab *symtab, struct kti_arena *arena)
{
	symtab->by_address.room = symtab->symbols.count;
	symtab->by_address.items =
		kti_arena_alloc(arena, symtab->symbols.count, sizeof(struct kti_symbol_key));
	KTI_EACH(symbol, &symtab->symbols)
		if (symbol->kind != KTI_SYMBOL_ABSOLUTE)
			*KTI_PUSH(arena, &symtab->by_address) =
				(struct kti_symbol_key){ symbol->address, symbol };
	KTI_SORT(&symtab->by_address, compare);
}

const struct kti_symbol *kti_symtab_at(struct kti_symtab *symtab, struct kti_arena *arena,
				       uint64_t address)
{
	if (!symtab->by_address.items)
		sort(symtab, arena);

	size_t count = KTI_COUNT_UP_TO(&symtab->by_address, address);

	for (size_t back = 1; back <= count && back <= MAX_NESTED; back++) {
		const struct kti_symbol *symbol = symtab->by_address.items[count - back].symbol;

		/* Only in code does a label name all that lies between it and the next symbol. */
		if (symbol->size ? address - symbol->address < symbol->size
				 : back == 1 && address < symbol->limit &&
					   (symbol->is_code || address == symbol->address))
			return symbol;
	}
	return NULL;
}

const struct kti_symbol *kti_symtab_find(const struct kti_symtab *symtab, const char *name,
					 size_t *count)
{
	const struct kti_symbol *best = NULL;

	KTI_EACH(symbol, &symtab->symbols) {
		if (symbol->name[0] != name[0] || strcmp(symbol->name, name) != 0)
			continue;
		++*count;
		if (!best || (symbol->is_global && !best->is_global))
			best = symbol;
	}
	return best;
}
