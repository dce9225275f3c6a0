#include "inspect/debug/symbols/symtab.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/base/demangle.h"

/* How many smaller symbols may lie between an address and the start of the one that covers it. */
#define MAX_NESTED 64

#define DIGIT_BITS 11
#define DIGITS (1 << DIGIT_BITS)

struct kti_symbol_key {
	uint64_t address;
	const struct kti_symbol *symbol;
};

/* Among aliases prefer a sized symbol to a marker, then a global one, then a plain name. Each ABI's
 * entry to a Linux system call may be an alias of its body, which Linux itself names. */
static int rank(const struct kti_symbol *symbol)
{
	return (symbol->size ? 2048 : 0) + (symbol->kind != KTI_SYMBOL_LABEL ? 1024 : 0) +
	       (!strncmp(symbol->name, "__do_sys_", strlen("__do_sys_")) ? 768 : 0) +
	       (symbol->is_global ? 512 : 0) - (int)KTI_MIN(strspn(symbol->name, "_"), 255);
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

/* A kernel has some 200,000 symbols, and qsort would take most of a backtrace's time. */
static void sort_by_address(struct kti_symbol_key *keys, size_t count)
{
	uint64_t varying = 0;
	bool is_sorted = true;

	for (size_t i = 1; i < count; i++) {
		varying |= keys[i].address ^ keys->address;
		is_sorted &= keys[i - 1].address <= keys[i].address;
	}
	if (is_sorted)
		return;

	struct kti_symbol_key *spare = kti_alloc(count, sizeof(*keys)), *from = keys, *to = spare;

	for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
		uint32_t starts[DIGITS + 1] = { 0 };

		if (!(varying >> shift & (DIGITS - 1)))
			continue;
		for (size_t i = 0; i < count; i++)
			starts[(from[i].address >> shift & (DIGITS - 1)) + 1]++;
		for (size_t digit = 1; digit < DIGITS; digit++)
			starts[digit] += starts[digit - 1];
		for (size_t i = 0; i < count; i++)
			to[starts[from[i].address >> shift & (DIGITS - 1)]++] = from[i];
		from = to;
		to = from == keys ? spare : keys;
	}
	if (from != keys)
		memcpy(keys, from, count * sizeof(*keys));
	free(spare);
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

	struct kti_symbol_key *keys = symtab->by_address.items;
	size_t count = symtab->by_address.count;

	sort_by_address(keys, count);
	for (size_t first = 0, end = 1; first < count; first = end++) {
		while (end < count && keys[end].address == keys[first].address)
			end++;
		if (end - first > 1)
			qsort(keys + first, end - first, sizeof(*keys), compare);
	}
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

uint64_t kti_symtab_neighbour(struct kti_symtab *symtab, struct kti_arena *arena, uint64_t address)
{
	if (!symtab->by_address.items)
		sort(symtab, arena);
	for (size_t i = KTI_COUNT_UP_TO(&symtab->by_address, address); i; i--)
		if (symtab->by_address.items[i - 1].symbol->neighbour)
			return symtab->by_address.items[i - 1].symbol->neighbour;
	return 0;
}

const char *kti_symbol_linkage_name(const struct kti_symbol *symbol)
{
	return symbol->is_demangled ? strchr(symbol->name, '\0') + 1 : symbol->name;
}

const char *kti_symbol_plain_name(const struct kti_symbol *symbol)
{
	return symbol->is_demangled ? strchr(kti_symbol_linkage_name(symbol), '\0') + 1
				    : symbol->name;
}

bool kti_symbol_is_called(const struct kti_symbol *symbol, const char *name)
{
	return !strcmp(symbol->name, name) ||
	       (symbol->is_demangled && (!strcmp(kti_symbol_linkage_name(symbol), name) ||
					 !strcmp(kti_symbol_plain_name(symbol), name)));
}

/* The names share one string, so that a C kernel's symbols are no larger for them. */
static void demangle(struct kti_symbol *symbol, struct kti_arena *arena, struct kti_arena *scratch)
{
	const char *shown = kti_demangle(symbol->name, scratch);

	if (shown == symbol->name)
		return;

	const char *plain = kti_plain_name(shown, scratch);
	char *names =
		kti_arena_alloc(arena, strlen(shown) + strlen(symbol->name) + strlen(plain) + 3, 1);

	stpcpy(stpcpy(stpcpy(names, shown) + 1, symbol->name) + 1, plain);
	symbol->name = names;
	symbol->is_demangled = true;
	kti_arena_reset(scratch);
}

static size_t hash(const char *name)
{
	uint64_t value = 0, word;
	size_t len = strlen(name);

	for (; len >= sizeof(word); len -= sizeof(word), name += sizeof(word)) {
		memcpy(&word, name, sizeof(word));
		value = (value ^ value >> 29 ^ word) * 0x9e3779b97f4a7c15;
	}
	while (len--)
		value = value * 131 + (uint8_t)*name++;
	return (size_t)((value ^ value >> 29) * 0x9e3779b97f4a7c15 >> 32);
}

/* Each slot heads a chain, and the second half of the table holds each symbol's next. */
void kti_symtab_index(struct kti_symtab *symtab, struct kti_arena *arena)
{
	size_t count = symtab->by_name.count = symtab->symbols.count;
	uint32_t *heads = symtab->by_name.items = kti_arena_alloc(arena, 2 * count, sizeof(*heads));
	struct kti_arena scratch = { 0 };

	for (size_t i = count; i; i--) {
		struct kti_symbol *symbol = &symtab->symbols.items[i - 1];

		if (kti_is_mangled(symbol->name) && !symbol->is_demangled)
			demangle(symbol, arena, &scratch);

		uint32_t *head = &heads[hash(kti_symbol_plain_name(symbol)) * count >> 32];

		heads[count + i - 1] = *head;
		*head = (uint32_t)i;
	}
	kti_arena_free(&scratch);
}

/* Any of a symbol's names leads to the chain of its plain one. */
static size_t hash_of_any(const char *name)
{
	if (!kti_is_mangled(name) && !strpbrk(name, "(["))
		return hash(name);

	struct kti_arena scratch = { 0 };
	size_t value = hash(kti_plain_name(kti_demangle(name, &scratch), &scratch));

	kti_arena_free(&scratch);
	return value;
}

const struct kti_symbol *kti_symtab_find(const struct kti_symtab *symtab, const char *name,
					 size_t *count)
{
	const struct kti_symbol *best = NULL;
	size_t total = symtab->symbols.count;
	const uint32_t *heads =
		total && symtab->by_name.count == total ? symtab->by_name.items : NULL;

	for (size_t i = heads ? heads[hash_of_any(name) * total >> 32] : 1; i && i <= total;
	     i = heads ? heads[total + i - 1] : i + 1) {
		const struct kti_symbol *symbol = &symtab->symbols.items[i - 1];

		if (!kti_symbol_is_called(symbol, name))
			continue;
		++*count;
		if (!best || (symbol->is_global && !best->is_global))
			best = symbol;
	}
	return best;
}
