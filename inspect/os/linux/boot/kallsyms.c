/* The kernel's own table of symbols. Each name is a letter for its kind and then the name itself,
 * spelled in up to 256 tokens. */
#include <stdlib.h>
#include <string.h>

#include "inspect/os/linux/boot/boot.h"
#include "inspect/os/linux/boot/kallsyms.h"
#include "inspect/os/linux/boot/vmcoreinfo.h"
#include "inspect/os/linux/lib/wiped.h"

#define MAX_NAME 1024
#define MAX_TOKEN 64
#define SHORT_TOKEN 16 /* few are longer, and a copy of a fixed size is the quickest */
#define CHUNK_SIZE 65536
#define TEXT_BLOCK ((size_t)1 << 20)

/* How an offset gives an address. Nothing says which, so each is tried on _stext. */
enum form {
	ABSOLUTE_PERCPU, /* a per-CPU address, or if negative, down from the base's complement */
	FROM_BASE,
	FROM_ITSELF,
	FORMS,
};

struct tables {
	struct kti_program *program;
	uint64_t names, tokens_at, base;
	struct kti_kallsyms_addresses addresses;
	struct kti_cursor entries;
	struct token {
		char text[MAX_TOKEN];
		size_t len;
	} tokens[KTI_KALLSYMS_TOKENS];

	uint8_t chunk[CHUNK_SIZE]; /* of the names, whose length is not known */
	struct kti_cursor unread;
};

static void read_tokens(struct kti_query *q, uint64_t table, uint64_t index, struct tables *tables)
{
	for (size_t i = 0; i < KTI_KALLSYMS_TOKENS; i++) {
		const char *text =
			kti_read_string(q, table + kti_read_at(q, index + 2 * i, 2), MAX_TOKEN);

		tables->tokens[i].len = strlen(text);
		memcpy(tables->tokens[i].text, text, tables->tokens[i].len);
	}
}

static struct kti_cursor take_tokens(struct tables *tables)
{
	uint64_t count = kti_take(&tables->unread, 1);

	if (count & 0x80)
		count = (count & 0x7f) | kti_take(&tables->unread, 1) << 7;
	return kti_take_bytes(&tables->unread, count);
}

/* Read on from the first byte that has not been used, and take the next name's tokens. */
static struct kti_error *refill(struct tables *tables, size_t unused, struct kti_cursor *tokens)
{
	struct kti_memory *memory = tables->program->memory;

	tables->names -= unused;
	tables->unread = (struct kti_cursor){ .at = tables->chunk };
	/* The names end before the tokens start. */
	kti_memory_expect(memory, (struct kti_span){ tables->names,
						     KTI_MIN(KTI_READ_AHEAD,
							     tables->tokens_at - tables->names) });

	struct kti_error *err = kti_memory_read(memory, tables->names, tables->chunk, CHUNK_SIZE,
						&tables->unread.left);

	tables->names += tables->unread.left;
	if ((*tokens = take_tokens(tables)).bad)
		return err;
	kti_error_free(err);
	return NULL;
}

/* Returns the length. `name` has room for MAX_NAME and one more token. */
static size_t spell(const struct tables *tables, struct kti_cursor tokens, char *name)
{
	size_t len = 0;

	for (size_t i = 0; i < tokens.left && len < MAX_NAME; i++) {
		const struct token *token = &tables->tokens[tokens.at[i]];

		memcpy(name + len, token->text, SHORT_TOKEN);
		if (token->len > SHORT_TOKEN)
			memcpy(name + len, token->text, MAX_TOKEN);
		len += token->len;
	}
	name[len] = '\0';
	return len;
}

static struct kti_error *read_names(struct tables *tables, size_t count, struct kti_symtab *symtab)
{
	struct kti_arena *arena = &tables->program->kernel.arena;
	char *text = NULL;

	symtab->symbols.room = count;
	symtab->symbols.items =
		kti_arena_alloc(arena, symtab->symbols.room, sizeof(struct kti_symbol));
	for (size_t room = 0; symtab->symbols.count < count;) {
		size_t unused = tables->unread.left;
		struct kti_cursor tokens = take_tokens(tables);

		if (tokens.bad)
			KTI_TRY(refill(tables, unused, &tokens));
		if (room <= MAX_NAME + MAX_TOKEN)
			text = kti_arena_alloc(arena, room = TEXT_BLOCK, 1);

		size_t len = spell(tables, tokens, text);

		if (!len || len >= MAX_NAME)
			return kti_error(KTI_ECORRUPT, "a name is corrupt");
		symtab->symbols.items[symtab->symbols.count++] =
			kti_linux_symbol(*text, text + 1, len - 1);
		text += len + 1;
		room -= len + 1;
	}
	return NULL;
}

static uint64_t address_of(const struct tables *tables, enum form form, size_t index)
{
	size_t size = tables->addresses.entry_size;
	uint64_t raw = kti_decode(tables->entries.at + size * index, size,
				  tables->entries.big_endian),
		 offset = kti_sign_extend(raw, 32);

	if (size > 4)
		return raw;
	if (form == ABSOLUTE_PERCPU)
		return raw == offset ? raw : tables->base + ~offset;
	return form == FROM_BASE ? tables->base + raw
				 : tables->addresses.start + 4 * index + offset;
}

static struct kti_error *place_symbols(struct tables *tables, uint64_t stext,
				       struct kti_symtab *symtab)
{
	const struct kti_symbol *start = kti_symtab_find(symtab, "_stext", &(size_t){ 0 });
	enum form form = 0;

	while (start && form < FORMS &&
	       address_of(tables, form, (size_t)(start - symtab->symbols.items)) != stext)
		form++;
	if (!start || form == FORMS)
		return kti_error(KTI_ECORRUPT, "it does not agree with VMCOREINFO");
	for (size_t i = 0; i < symtab->symbols.count; i++) {
		struct kti_symbol *symbol = &symtab->symbols.items[i];

		symbol->address = address_of(tables, form, i);
		symbol->limit = symbol->address + 1;
		if (i && symbol->address < symbol[-1].address)
			return kti_error(KTI_ECORRUPT, "its addresses are out of order");
	}

	const char *misplaced = kti_linux_misplaced_symbol(tables->program, symtab);

	return misplaced ? kti_error(KTI_ECORRUPT, "it does not agree with VMCOREINFO on %s",
				     misplaced)
			 : NULL;
}

static void read_addresses(struct kti_query *q, struct tables *tables, struct kti_symtab *symtab)
{
	struct kti_kallsyms_addresses at = tables->addresses;
	uint64_t stext = kti_vmcoreinfo_symbol(q, "_stext");

	tables->base = at.base_at ? kti_read_at(q, at.base_at, q->program->arch->word_size) : 0;
	tables->entries = kti_linux_read_table(
		q, (struct kti_span){ at.start, at.entry_size * symtab->symbols.count },
		"addresses");
	if (!q->error)
		kti_check(q, place_symbols(tables, stext, symtab));
}

static void read_tables(struct kti_query *q, const struct kti_kallsyms *at, struct tables *tables,
			struct kti_symtab *symtab)
{
	tables->names = at->names;
	tables->tokens_at = at->token_table;
	read_tokens(q, at->token_table, at->token_index, tables);
	if (at->count > KTI_KALLSYMS_MAX)
		kti_raise(q, KTI_ECORRUPT, "it claims %" PRIu64 " symbols", at->count);
	if (q->error || !kti_check(q, read_names(tables, at->count, symtab)))
		return;
	kti_symtab_index(symtab, &q->program->kernel.arena);
	for (const struct kti_kallsyms_addresses *guess = at->guesses; guess->entry_size; guess++) {
		tables->addresses = *guess;
		read_addresses(q, tables, symtab);
		if (!guess[1].entry_size || kti_worked(q))
			break;
	}
	if (q->error && at->guesses[1].entry_size) {
		kti_worked(q);
		kti_raise(q, KTI_ECORRUPT, "its addresses are damaged, or in an unknown form");
	}
}

/* VMCOREINFO has pointed to the tables since 6.0. */
static bool is_pointed_to(struct kti_query *q, struct kti_kallsyms *at)
{
	struct kti_cursor info = kti_linux_of(q->program)->info;
	struct kti_kallsyms_addresses *addresses = at->guesses;

	if (!kti_vmcoreinfo_number(info, "SYMBOL(kallsyms_names)", 16, &at->names) ||
	    !kti_vmcoreinfo_number(info, "SYMBOL(kallsyms_offsets)", 16, &addresses->start))
		return false;
	addresses->entry_size = 4;
	kti_vmcoreinfo_number(info, "SYMBOL(kallsyms_relative_base)", 16, &addresses->base_at);
	at->count = kti_read_at(q, kti_vmcoreinfo_symbol(q, "kallsyms_num_syms"), 4);
	at->token_table = kti_vmcoreinfo_symbol(q, "kallsyms_token_table");
	at->token_index = kti_vmcoreinfo_symbol(q, "kallsyms_token_index");
	return true;
}

struct kti_error *kti_linux_read_kallsyms(struct kti_program *program, struct kti_symtab *found)
{
	struct kti_symtab symtab = { 0 };
	struct kti_kallsyms at = { 0 };
	struct tables *tables = kti_alloc(1, sizeof(*tables));
	struct kti_arena scratch = { 0 };
	struct kti_query q = kti_query_of(program, &scratch);

	tables->program = program;
	if (is_pointed_to(&q, &at) || kti_check(&q, kti_linux_seek_kallsyms(program, &at)))
		read_tables(&q, &at, tables, &symtab);
	if (!q.error) {
		kti_linux_mark_code(&symtab);
		*found = symtab;
	}
	kti_arena_free(&scratch);
	free(tables);
	return q.error && q.error->code == KTI_ENOTFOUND
		       ? q.error
		       : kti_error_wrap(q.error, "the kernel's own table of symbols");
}
