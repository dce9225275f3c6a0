/* The kernel's own table of symbols, to which VMCOREINFO has pointed since 6.0. Each name is a
 * letter for its kind and then the name itself, spelled in up to 256 tokens. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/os/linux/boot/boot.h"
#include "inspect/os/linux/boot/vmcoreinfo.h"
#include "inspect/os/linux/lib/wiped.h"

#define TOKENS 256
#define MAX_SYMBOLS (1 << 22)
#define MAX_NAME 1024
#define MAX_TOKEN 64
#define CHUNK_SIZE 65536

/* How an offset gives an address. Nothing says which, so each is tried on _stext. */
enum form {
	ABSOLUTE_PERCPU, /* a per-CPU address, or if negative, down from the base's complement */
	FROM_BASE,
	FROM_ITSELF,
	FORMS,
};

struct tables {
	struct kti_program *program;
	uint64_t names, offsets_at, base;
	struct kti_cursor offsets;
	struct {
		char text[MAX_TOKEN];
		size_t len;
	} tokens[TOKENS];

	uint8_t chunk[CHUNK_SIZE]; /* of the names, whose length is not known */
	struct kti_cursor unread;
};

static void read_tokens(struct kti_query *q, struct tables *tables)
{
	uint64_t table = kti_vmcoreinfo_symbol(q, "kallsyms_token_table"),
		 index = kti_vmcoreinfo_symbol(q, "kallsyms_token_index");

	for (size_t i = 0; i < TOKENS; i++) {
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

static struct kti_error *take_name(struct tables *tables, char *name, size_t *len)
{
	struct kti_cursor before = tables->unread, tokens = take_tokens(tables);
	struct kti_error *err = NULL;

	if (tokens.bad) {
		tables->names -= before.left;
		tables->unread = (struct kti_cursor){ .at = tables->chunk };
		err = kti_memory_read(tables->program->memory, tables->names, tables->chunk,
				      CHUNK_SIZE, &tables->unread.left);
		tables->names += tables->unread.left;
		if ((tokens = take_tokens(tables)).bad && err)
			return err;
		kti_error_free(err);
	}
	*len = 0;
	for (size_t i = 0; i < tokens.left && *len < MAX_NAME; i++) {
		memcpy(name + *len, tables->tokens[tokens.at[i]].text, MAX_TOKEN);
		*len += tables->tokens[tokens.at[i]].len;
	}
	return *len && *len < MAX_NAME ? NULL : kti_error(KTI_ECORRUPT, "a name is corrupt");
}

/* The linker's marks, such as __sched_text_start, share addresses with functions. */
static bool is_mark(const char *name, size_t len)
{
	static const char *const marks[] = { "__start_",   "__stop_", "__end_",     "_stext",
					     "_sinittext", "_etext",  "_einittext", NULL };

	return *name == '_' && (kti_starts_with_any(name, marks) || !strcmp(name, "_text") ||
				(len > 11 && !strcmp(name + len - 11, "_text_start")) ||
				(len > 9 && !strcmp(name + len - 9, "_text_end")));
}

static struct kti_error *read_names(struct tables *tables, struct kti_symtab *symtab)
{
	struct kti_arena *arena = &tables->program->kernel.arena;
	char name[MAX_NAME + MAX_TOKEN] = "";

	symtab->symbols.room = tables->offsets.left / 4;
	symtab->symbols.items =
		kti_arena_alloc(arena, symtab->symbols.room, sizeof(struct kti_symbol));
	for (size_t len = 0; symtab->symbols.count < symtab->symbols.room;) {
		KTI_TRY(take_name(tables, name, &len));

		const char *text = kti_arena_text(arena, name + 1, len - 1);

		symtab->symbols.items[symtab->symbols.count++] = (struct kti_symbol){
			.name = text,
			.kind = is_mark(text, len - 1) ? KTI_SYMBOL_LABEL : KTI_SYMBOL_OBJECT,
			.is_global = isupper((unsigned char)*name),
		};
	}
	return NULL;
}

static uint64_t address_of(const struct tables *tables, enum form form, size_t index)
{
	uint64_t raw = kti_decode(tables->offsets.at + 4 * index, 4, tables->offsets.big_endian),
		 offset = kti_sign_extend(raw, 32);

	if (form == ABSOLUTE_PERCPU)
		return raw == offset ? raw : tables->base + ~offset;
	return form == FROM_BASE ? tables->base + raw : tables->offsets_at + 4 * index + offset;
}

static struct kti_error *read_addresses(struct tables *tables, uint64_t stext,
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
	return NULL;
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

static void read_tables(struct kti_query *q, struct tables *tables, struct kti_symtab *symtab)
{
	uint64_t count = kti_read_at(q, kti_vmcoreinfo_symbol(q, "kallsyms_num_syms"), 4);
	uint64_t stext = kti_vmcoreinfo_symbol(q, "_stext"), base_at = 0;

	tables->names = kti_vmcoreinfo_symbol(q, "kallsyms_names");
	tables->offsets_at = kti_vmcoreinfo_symbol(q, "kallsyms_offsets");
	if (kti_vmcoreinfo_number(kti_linux_of(q->program)->info, "SYMBOL(kallsyms_relative_base)",
				  16, &base_at))
		tables->base = kti_read_at(q, base_at, q->program->arch->word_size);
	read_tokens(q, tables);
	if (count > MAX_SYMBOLS)
		kti_raise(q, KTI_ECORRUPT, "it claims %" PRIu64 " symbols", count);
	tables->offsets = kti_read_bytes(q, tables->offsets_at, 4 * count);
	kti_linux_check_table(q, tables->offsets_at, tables->offsets, "addresses");
	if (q->error || !kti_check(q, read_names(tables, symtab)))
		return;
	kti_symtab_index(symtab, &q->program->kernel.arena);
	if (!kti_check(q, read_addresses(tables, stext, symtab)))
		return;
	mark_code(symtab, "_stext", "_etext");
	mark_code(symtab, "_sinittext", "_einittext");
}

struct kti_error *kti_linux_read_kallsyms(struct kti_program *program, struct kti_symtab *found)
{
	struct kti_symtab symtab = { 0 };

	if (!kti_vmcoreinfo_number(kti_linux_of(program)->info, "SYMBOL(kallsyms_names)", 16,
				   &(uint64_t){ 0 }))
		return kti_error(
			KTI_ENOTFOUND,
			"the dump does not say where the kernel's own symbols are, as none "
			"from before Linux 6.0 does");

	struct tables *tables = kti_alloc(1, sizeof(*tables));
	struct kti_arena scratch = { 0 };
	struct kti_query q = kti_query_of(program, &scratch);

	tables->program = program;
	read_tables(&q, tables, &symtab);
	if (!q.error)
		*found = symtab;
	kti_arena_free(&scratch);
	free(tables);
	return kti_error_wrap(q.error, "the kernel's own table of symbols");
}
