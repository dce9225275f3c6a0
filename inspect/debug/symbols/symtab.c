#include "inspect/debug/symbols/symtab.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/base/demangle.h"
#include "inspect/base/hash.h"

/* How many smaller symbols may lie between an address and the start of the one that covers it. */
#define MAX_NESTED 64

#define BUCKET_SIZE 8 /* symbols, at least, if they were spread evenly */
#define SAMPLES 64

/* A kernel has some 200,000 symbols, and to sort them would take most of a backtrace's time. So
 * they are only dealt into buckets by address, and each bucket is sorted when it is first used. */
struct kti_symbol_buckets {
	const struct kti_symbol *symbols;
	uint64_t low;
	unsigned shift;
	size_t count;
	uint32_t *order;  /* the index of each symbol that has a place */
	uint32_t *starts; /* of each bucket in `order`, and the end of the last */
	bool *is_sorted;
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
static int compare(const void *left, const void *right, void *arg)
{
	const struct kti_symbol *symbols = ((struct kti_symbol_buckets *)arg)->symbols,
				*a = &symbols[*(const uint32_t *)left],
				*b = &symbols[*(const uint32_t *)right];

	if (a->address != b->address)
		return KTI_COMPARE(a->address, b->address);

	int difference = rank(a) - rank(b);

	return difference ? difference : strcmp(b->name, a->name);
}

static size_t bucket_of(const struct kti_symbol_buckets *buckets, uint64_t address)
{
	return address < buckets->low
		       ? 0
		       : KTI_MIN((address - buckets->low) >> buckets->shift, buckets->count - 1);
}

/* A few symbols, such as the per-CPU ones, lie far from the rest. They share the outer buckets. */
static void choose_range(struct kti_symbol_buckets *buckets, size_t total)
{
	uint64_t samples[SAMPLES];

	for (size_t i = 0; i < SAMPLES; i++)
		samples[i] = total ? buckets->symbols[i * total / SAMPLES].address : 0;
	qsort(samples, SAMPLES, sizeof(*samples), kti_compare_keys);

	uint64_t span = samples[SAMPLES - 3] - samples[2], margin = KTI_MIN(span / 8, samples[2]);

	buckets->low = samples[2] - margin;
	buckets->count = total / BUCKET_SIZE + 4;
	while (span / 4 * 5 >> buckets->shift >= buckets->count)
		buckets->shift++;
}

static struct kti_symbol_buckets *buckets_of(struct kti_symtab *symtab, struct kti_arena *arena)
{
	if (symtab->by_address)
		return symtab->by_address;

	struct kti_symbol_buckets made = { .symbols = symtab->symbols.items };
	size_t total = symtab->symbols.count;

	choose_range(&made, total);
	made.order = kti_arena_alloc(arena, total, sizeof(uint32_t));
	made.starts = kti_arena_alloc(arena, made.count + 2, sizeof(uint32_t));
	made.is_sorted = kti_arena_alloc(arena, made.count, sizeof(bool));
	for (size_t i = 0; i < total; i++)
		made.starts[bucket_of(&made, made.symbols[i].address) + 2] +=
			made.symbols[i].kind != KTI_SYMBOL_ABSOLUTE;
	for (size_t i = 2; i <= made.count; i++)
		made.starts[i] += made.starts[i - 1];
	for (size_t i = 0; i < total; i++)
		if (made.symbols[i].kind != KTI_SYMBOL_ABSOLUTE)
			made.order[made.starts[bucket_of(&made, made.symbols[i].address) + 1]++] =
				(uint32_t)i;
	symtab->by_address = KTI_NEW(arena, struct kti_symbol_buckets);
	*symtab->by_address = made;
	return symtab->by_address;
}

/* The symbol at a position in the order of addresses. */
static const struct kti_symbol *nth(struct kti_symbol_buckets *buckets, size_t position)
{
	size_t bucket = bucket_of(buckets, buckets->symbols[buckets->order[position]].address);
	const uint32_t *start = &buckets->starts[bucket];

	if (!buckets->is_sorted[bucket])
		qsort_r(buckets->order + *start, start[1] - *start, sizeof(uint32_t), compare,
			buckets);
	buckets->is_sorted[bucket] = true;
	return &buckets->symbols[buckets->order[position]];
}

/* How many symbols lie at or below an address. */
static size_t count_up_to(struct kti_symbol_buckets *buckets, uint64_t address)
{
	size_t bucket = bucket_of(buckets, address), low = buckets->starts[bucket];

	for (size_t high = buckets->starts[bucket + 1]; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (nth(buckets, middle)->address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct kti_symbol *kti_symtab_at(struct kti_symtab *symtab, struct kti_arena *arena,
				       uint64_t address)
{
	struct kti_symbol_buckets *buckets = buckets_of(symtab, arena);
	size_t count = count_up_to(buckets, address);

	for (size_t back = 1; back <= count && back <= MAX_NESTED; back++) {
		const struct kti_symbol *symbol = nth(buckets, count - back);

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
	struct kti_symbol_buckets *buckets = buckets_of(symtab, arena);

	for (size_t i = count_up_to(buckets, address); i; i--)
		if (nth(buckets, i - 1)->neighbour)
			return nth(buckets, i - 1)->neighbour;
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

		uint32_t *head =
			&heads[(uint64_t)kti_hash_name(kti_symbol_plain_name(symbol)) * count >>
			       32];

		heads[count + i - 1] = *head;
		*head = (uint32_t)i;
	}
	kti_arena_free(&scratch);
}

/* Any of a symbol's names leads to the chain of its plain one. */
static uint64_t hash_of_any(const char *name)
{
	if (!kti_is_mangled(name) && !strpbrk(name, "(["))
		return kti_hash_name(name);

	struct kti_arena scratch = { 0 };
	uint64_t value = kti_hash_name(kti_plain_name(kti_demangle(name, &scratch), &scratch));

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
