#include "inspect/debug/object/finder.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"

#define ENUMERATOR KTI_VOID /* in place of the kind of a type */
#define MAX_GUESSES 16      /* of each sort, at the unit that defines a type */

struct search {
	struct kti_program *program;
	enum kti_effort effort;
	enum kti_kind kind;
	const char *name;
	struct kti_type *type;
	struct kti_error *err;
};

static struct kti_type_source *btf_of(const struct kti_module *module)
{
	return module->btf ? kti_btf_types(module->btf) : NULL;
}

static struct kti_type_source *dwarf_of(const struct kti_module *module)
{
	return module->dwarf ? kti_dwarf_types(module->dwarf) : NULL;
}

/* Returns whether the search is over, because the source has the name or has failed. */
static bool ask(struct search *search, struct kti_type_source *source)
{
	struct kti_type *type = NULL;

	if (source && !search->err && search->kind != ENUMERATOR)
		search->err = source->find(source, search->kind, search->name, &type);
	else if (source && !search->err && source->enum_of)
		search->err = source->enum_of(source, search->name, &type);
	if (type)
		search->type = type;
	return type || search->err;
}

static bool ask_dwarf(struct search *search, struct kti_module *module)
{
	kti_program_seek_image(search->program, module);
	return ask(search, dwarf_of(module));
}

/* Index the unit that has this function. Returns whether the name has now been found. */
static bool try_unit(const struct search *search, struct kti_module *module, const char *name)
{
	const struct kti_symbol *function =
		name ? kti_symtab_find(&module->symtab, name, &(size_t){ 0 }) : NULL;

	return kti_dwarf_has_near(module->dwarf, function ? function->link_address : 0,
				  search->kind, search->name);
}

/* BTF suggests which units of DWARF to index before all others. pahole may have put each unit's
 * functions after its types; and a function that takes a pointer to a structure is likely to be in
 * a unit that defines it. */
static void index_likely_units(const struct search *search, struct kti_module *module)
{
	uint64_t follower = search->type->id, user = 0;
	bool is_found = try_unit(search, module, NULL);

	for (int i = 0; i < MAX_GUESSES && !is_found; i++)
		is_found = try_unit(search, module, kti_btf_next_function(module->btf, &follower));
	for (int i = 0; i < MAX_GUESSES && !is_found && search->kind == KTI_STRUCT; i++) {
		const char *name = kti_btf_next_user(module->btf, search->type, &user);

		is_found = !name || try_unit(search, module, name);
	}
}

static bool ask_btf(struct search *search, struct kti_module *module)
{
	kti_program_load_btf(search->program, module);
	if (!ask(search, btf_of(module)))
		return false;
	if (search->effort == KTI_QUICK || search->err)
		return true;
	if (module->dwarf)
		index_likely_units(search, module);
	ask_dwarf(search, module);
	return true;
}

/* Parsers ask whether each name is a typedef, which C rules out for a variable or an enumerator. */
static bool is_value(const struct search *search, struct kti_type_source *kernel)
{
	struct search other = { .kind = ENUMERATOR, .name = search->name };

	ask(&other, kernel);
	return (kti_succeeded(other.err) && other.type) ||
	       kti_succeeded(
		       kti_program_find(search->program, search->name, &(struct kti_place){ 0 }));
}

/* Unrelated drivers often share a name such as "struct priv". */
static void note_namesakes(const struct search *search, struct kti_module *chosen)
{
	struct kti_program *program = search->program;

	for (struct kti_module *module = chosen + 1; module <= KTI_LAST(&program->modules);
	     module++) {
		struct search other = { .kind = search->kind, .name = search->name };

		kti_program_load_btf(program, module);
		ask(&other, module->btf ? btf_of(module) : dwarf_of(module));
		if (kti_succeeded(other.err) && other.type &&
		    other.type->size != search->type->size) {
			kti_report_note(program->report,
					"%s is module %s's; for another, write %s::%s",
					search->name, chosen->name, module->name, search->name);
			return;
		}
	}
}

static bool ask_modules(struct search *search, bool by_btf)
{
	KTI_EACH(module, &search->program->modules) {
		if (kti_interrupted ||
		    !(by_btf ? ask_btf(search, module) : !module->btf && ask_dwarf(search, module)))
			continue;
		if (!search->err)
			note_namesakes(search, module);
		return true;
	}
	return false;
}

static bool ask_named_module(struct search *search)
{
	KTI_EACH(module, &search->program->modules) {
		const char *rest = kti_after(search->name, module->name);

		if (rest && (rest = kti_after(rest, "::"))) {
			struct search within = *search;

			within.name = rest;
			if (!ask_btf(&within, module) && !ask_dwarf(&within, module))
				return false;
			*search = within;
			return true;
		}
	}
	return false;
}

static void search_everywhere(struct search *search)
{
	struct kti_program *program = search->program;
	struct kti_module *kernel = &program->kernel;
	struct kti_type_source *first = kernel->btf     ? btf_of(kernel)
					: kernel->dwarf ? dwarf_of(kernel)
							: program->own_types;

	if ((kernel->btf ? ask_btf(search, kernel) : ask(search, first)) ||
	    program->is_listing_modules ||
	    (search->effort == KTI_QUICK && !strchr(search->name, ':')) ||
	    (search->kind == KTI_TYPEDEF && is_value(search, first)))
		return;
	kti_error_free(kti_program_list_modules(program));
	if (ask_named_module(search) || search->effort == KTI_QUICK || ask_modules(search, true) ||
	    ask(search, dwarf_of(kernel)) || ask_modules(search, false))
		return;
	KTI_EACH(module, &program->modules)
		if (module->btf_damage)
			kti_report_note(program->report, "module %s has lost its types: %s",
					module->name, module->btf_damage);
	search->err = kti_check_interrupt();
}

struct kti_error *kti_find_type(struct kti_program *program, enum kti_effort effort,
				enum kti_kind kind, const char *name, struct kti_type **type)
{
	struct search search = { program, effort, kind, name, NULL, NULL };

	kti_program_load(program);
	if (program->types)
		search_everywhere(&search);
	else if (effort == KTI_QUICK)
		ask(&search, program->bare_types);
	*type = search.err ? NULL : search.type;
	return search.err;
}

struct kti_error *kti_find_enumerator(struct kti_program *program, enum kti_effort effort,
				      const char *name, struct kti_type **type, uint64_t *value)
{
	const char *scope_end = strrchr(name, ':');

	KTI_TRY(kti_find_type(program, effort, ENUMERATOR, name, type));
	if (!*type)
		return NULL;
	KTI_TRY(kti_type_resolve(type));
	KTI_EACH(enumerator, &(*type)->enumerators) {
		*value = enumerator->value;
		if (!strcmp(enumerator->name, scope_end ? scope_end + 1 : name))
			return NULL;
	}
	*type = NULL;
	return NULL;
}

/* ---- Declarations */

static struct kti_error *named_type(struct kti_program *program, const char *name,
				    struct kti_type **type)
{
	static const enum kti_kind tagged[] = { KTI_STRUCT, KTI_UNION, KTI_ENUM };
	const char *space = strrchr(name, ' '), *word = space ? space + 1 : name;
	size_t size = !strcmp(word, "char")       ? 1
		      : !strcmp(word, "short")    ? 2
		      : !strcmp(word, "int")      ? 4
		      : strstr(name, "long long") ? 8
		      : !strcmp(word, "long")     ? program->arch->word_size
						  : 0;
	enum kti_kind kind = KTI_TYPEDEF;

	if (size || !strcmp(word, "void")) {
		*type = size ? kti_type_integer(&program->arena, name, size,
						!strstr(name, "unsigned "))
			     : &kti_void;
		return NULL;
	}
	for (size_t i = 0; space && i < KTI_COUNT(tagged); i++)
		if (memmem(name, (size_t)(space - name), kti_kind_name(tagged[i]),
			   strlen(kti_kind_name(tagged[i]))))
			kind = tagged[i];
	return kti_find_type(program, KTI_QUICK, kind, word, type);
}

/* A name, then any stars, then any lengths. */
static struct kti_error *declared_type(struct kti_program *program, const char *text,
				       struct kti_type **type)
{
	struct kti_arena *arena = &program->arena;
	size_t len = strcspn(text, "*[");

	if ((*type = kti_map_get(&program->declared, text, 0)))
		return NULL;
	while (len && text[len - 1] == ' ')
		len--;
	KTI_TRY(named_type(program, kti_arena_text(arena, text, len), type));
	if (!*type)
		return NULL;
	for (const char *at = text; (at = strchr(at, '*')); at++)
		*type = kti_type_pointer(arena, *type, program->arch->word_size);
	for (const char *at = strchr(text, '\0'); (at = memrchr(text, '[', (size_t)(at - text)));) {
		*type = kti_type_array(arena, *type, strtoull(at + 1, NULL, 10));
		(*type)->is_incomplete = at[1] == ']';
	}
	kti_map_add(&program->declared, kti_arena_text(arena, text, strlen(text)), 0, *type);
	return NULL;
}

/* ---- Symbols */

static struct kti_error *type_in_dwarf(struct kti_place place, struct kti_type **type)
{
	struct kti_type_source *dwarf = dwarf_of(place.module);
	struct kti_symbol symbol = *place.symbol;

	if (!dwarf)
		return NULL;
	if (!symbol.neighbour && !symbol.is_code)
		symbol.neighbour = kti_symtab_neighbour(&place.module->symtab, &place.module->arena,
							symbol.address);
	return dwarf->type_of(dwarf, &symbol, type);
}

/* The image has symbols of its own, with the link-time addresses that its DWARF goes by. */
static struct kti_error *type_in_download(struct kti_program *program, struct kti_place place,
					  struct kti_type **type)
{
	const struct kti_symbol *wanted = place.symbol;

	kti_program_need_dwarf(program);
	KTI_EACH(symbol, &program->kernel.symtab.symbols)
		if (symbol->address == wanted->address && !strcmp(symbol->name, wanted->name))
			place.symbol = symbol;
	return type_in_dwarf(place, type);
}

/* These sources go by the name alone, so they cannot tell static namesakes apart. */
static struct kti_error *type_by_name(struct kti_program *program, struct kti_place place,
				      const char *declaration, struct kti_type **type)
{
	bool is_kernels = place.module == &program->kernel;
	size_t namesakes = 0;

	kti_symtab_find(&place.module->symtab, place.symbol->name, &namesakes);
	if (namesakes > 1 && !place.symbol->is_global)
		return NULL;

	struct kti_type_source *source = is_kernels ? program->own_types : NULL;

	if (!source &&
	    (place.symbol->is_code || kti_span_has(place.module->percpu, place.symbol->address))) {
		kti_program_load_btf(program, place.module);
		source = btf_of(place.module);
	}
	if (source)
		KTI_TRY(source->type_of(source, place.symbol, type));
	if (!declaration && is_kernels && program->types && program->ops->declaration_of)
		declaration = program->ops->declaration_of(place.symbol->name);
	return *type || !declaration ? NULL : declared_type(program, declaration, type);
}

static bool fits(struct kti_type *type, const struct kti_symbol *symbol)
{
	bool is_open = type->kind == KTI_ARRAY && type->is_incomplete;
	uint64_t size = 0;

	if (!symbol->size || symbol->is_code)
		return true;
	if (!kti_succeeded(kti_type_size(is_open ? type->target : type, &size)) || !size)
		return false;
	return is_open ? symbol->size % size == 0 : symbol->size == size;
}

struct kti_error *kti_find_symbol_type(struct kti_program *program, enum kti_effort effort,
				       struct kti_place place, const char *declaration,
				       struct kti_type **type)
{
	struct kti_type *exact = NULL;

	*type = NULL;
	if (effort == KTI_EXACT) {
		kti_program_load_image(program, place.module);
		KTI_TRY(type_in_dwarf(place, type));
	}
	if (*type)
		return NULL;
	KTI_TRY(type_by_name(program, place, declaration, type));
	if (*type && fits(*type, place.symbol))
		return NULL;
	kti_program_seek_image(program, place.module);
	if (place.module == &program->kernel && program->download_id)
		KTI_TRY(type_in_download(program, place, &exact));
	else
		KTI_TRY(type_in_dwarf(place, &exact));
	*type = exact ? exact : *type;
	return NULL;
}

/* ---- The finder as a source of types */

static struct kti_error *find(struct kti_type_source *source, enum kti_kind kind, const char *name,
			      struct kti_type **type)
{
	return kti_find_type(KTI_CONTAINER(source, struct kti_program, finder), KTI_EXACT, kind,
			     name, type);
}

static struct kti_error *enum_of(struct kti_type_source *source, const char *enumerator,
				 struct kti_type **type)
{
	return find(source, ENUMERATOR, enumerator, type);
}

static struct kti_error *type_of(struct kti_type_source *source, const struct kti_symbol *symbol,
				 struct kti_type **type)
{
	struct kti_program *program = KTI_CONTAINER(source, struct kti_program, finder);

	return kti_find_symbol_type(program, KTI_EXACT,
				    (struct kti_place){ &program->kernel, symbol, 0 }, NULL, type);
}

void kti_program_use_types(struct kti_program *program, struct kti_module *module)
{
	program->finder =
		(struct kti_type_source){ .find = find, .type_of = type_of, .enum_of = enum_of };
	if (module->btf)
		btf_of(module)->fallback = &program->finder;
	if (module->dwarf)
		dwarf_of(module)->fallback = &program->finder;
	if (module != &program->kernel)
		return;
	program->types = &program->finder;
	program->quick_types = btf_of(module);
}
