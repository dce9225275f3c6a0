#include "inspect/command/data/address.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"

#define WORD_DIGITS 16
#define LEAST_DIGITS 8

/* The parts of "name+0x2b/0x90 [module]". */
struct reference {
	const char *name;
	const char *module; /* NULL if none is given */
	uint64_t offset;
	uint64_t size; /* 0 if none is given */
	bool has_offset, is_hex;

	struct kti_arena *arena;
	KTI_VECTOR(const struct kti_symbol *) namesakes; /* in that module */
};

static size_t span_of_name(const char *text, const char *others)
{
	size_t len = 0;

	while (kti_is_name_char(text[len]) || (text[len] && strchr(others, text[len])))
		len++;
	return len;
}

static bool begins_with_bare_hex(const char *text)
{
	size_t len = span_of_name(text, "");

	return len >= LEAST_DIGITS && len <= WORD_DIGITS &&
	       strspn(text, "0123456789abcdefABCDEF") == len &&
	       (len == WORD_DIGITS || strspn(text, "0123456789") < len);
}

static bool take_number(const char **text, char sign, uint64_t *value)
{
	char *end;

	if (**text != sign || !isdigit((unsigned char)(*text)[1]))
		return false;
	*value = strtoull(*text + 1, &end, 0);
	*text = end;
	return true;
}

static bool parse_reference(const char *text, struct kti_arena *arena, struct reference *reference)
{
	size_t len = span_of_name(text, ".:");

	if (!len || isdigit((unsigned char)*text))
		return false;
	*reference = (struct reference){ .name = kti_arena_text(arena, text, len), .arena = arena };
	text += len;
	reference->is_hex = kti_after(text, "+0x");
	reference->has_offset = take_number(&text, '+', &reference->offset);
	if (reference->is_hex && kti_after(text, "/0x"))
		take_number(&text, '/', &reference->size);
	if (!kti_after(text, " [") || isdigit((unsigned char)text[2]))
		return !*text;
	text += strlen(" [");
	len = span_of_name(text, "-.+");
	reference->module = kti_arena_text(arena, text, len);
	/* Linux may put the module's build id after its name. */
	text += len + strspn(text + len, " 0123456789abcdef");
	return len && !strcmp(text, "]");
}

static void add_namesake(struct kti_module *module, const struct kti_symbol *symbol, void *arg)
{
	struct reference *reference = arg;

	if (kti_symbol_is_called(symbol, reference->name) &&
	    (!reference->module || (module->name && !strcmp(module->name, reference->module))))
		*KTI_PUSH(reference->arena, &reference->namesakes) = symbol;
}

/* Where the symbol that covers an address starts, or 0. */
static uint64_t symbol_start(struct kti_program *program, uint64_t address)
{
	struct kti_place place;

	return kti_succeeded(kti_program_place(program, address, &place)) && place.symbol
		       ? place.symbol->address
		       : 0;
}

/* Linux prints the distance to the next symbol, which includes padding and stops at a label. */
static bool has_size(struct kti_program *program, const struct kti_symbol *symbol, uint64_t size)
{
	uint64_t end = symbol->address + size;

	return size == symbol->size || (symbol_start(program, end - 1) <= symbol->address &&
					symbol_start(program, end) != symbol->address);
}

static struct kti_error *locate(struct kti_program *program, struct reference *reference,
				uint64_t *address)
{
	struct kti_error *err = kti_program_each_symbol(program, add_namesake, reference);
	const char *name = reference->name;
	uint64_t start = 0;
	size_t count = 0;

	if (reference->module)
		name = kti_arena_format(reference->arena, "%s [%s]", name, reference->module);
	if (!reference->namesakes.count)
		return err ? err : kti_program_not_found(program, "symbol", name);
	kti_error_free(err);
	KTI_EACH(symbol, &reference->namesakes)
		if ((!reference->size || has_size(program, *symbol, reference->size)) && !count++)
			start = (*symbol)->address;
	if (!count)
		return kti_error(KTI_EFAILED,
				 "%s does not have 0x%" PRIx64
				 " bytes, so that is of another build",
				 name, reference->size);
	if (count > 1)
		kti_report_note(program->report,
				"%zu symbols are called %s, and this is the one at 0x%" PRIx64
				"; `sym %s` lists them",
				count, name, start, reference->name);
	*address = start + reference->offset;
	return NULL;
}

/* A dot is C's unless a symbol has the whole name, as with "probe.cold" and "parse.isra.0". */
static bool is_beyond_c(struct kti_program *program, const struct reference *reference)
{
	struct kti_place place;

	return reference->size || reference->module ||
	       (strchr(reference->name, '.') &&
		kti_succeeded(kti_program_find(program, reference->name, &place)));
}

/* C's + stays for pointers and integers, and for an array unless it is written as ktinspect prints
 * an address: a symbol, and an offset in hex. */
static bool counts_bytes(struct kti_object object, const struct reference *reference)
{
	enum kti_kind kind = kti_type_strip(object.type)->kind;

	return !object.is_value && kind != KTI_POINTER && !kti_type_is_integer(object.type) &&
	       (kind != KTI_ARRAY || (reference->is_hex && !strchr(reference->name, '.')));
}

struct kti_error *kti_parse_address(struct kti_expr *expr, const char *text, uint64_t *address)
{
	struct reference reference;
	struct kti_object object;

	if (begins_with_bare_hex(text))
		return kti_expr_address(expr, kti_arena_format(expr->arena, "0x%s", text), address);
	if (!parse_reference(text, expr->arena, &reference))
		return kti_expr_address(expr, text, address);
	if (is_beyond_c(expr->program, &reference))
		return locate(expr->program, &reference, address);
	if (reference.has_offset) {
		KTI_TRY(kti_expr_evaluate(expr, reference.name, &object));
		*address = object.address + reference.offset;
		if (counts_bytes(object, &reference))
			return NULL;
	}
	return kti_expr_address(expr, text, address);
}

const char *kti_symbol_at(struct kti_program *program, uint64_t address, struct kti_arena *arena)
{
	struct kti_place place;

	if (!address || !kti_succeeded(kti_program_place(program, address, &place)) ||
	    !place.symbol)
		return NULL;
	if (address == place.symbol->address)
		return place.symbol->name;
	return kti_arena_format(arena, "%s+0x%" PRIx64, place.symbol->name,
				address - place.symbol->address);
}
