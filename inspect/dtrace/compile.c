/* A script's top level: its declarations, its clauses, and the probes that those are for. */
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/dtrace/compiler.h"

#define USUAL_LEASE_MS 5000
#define USUAL_STRING_SIZE 256
#define USUAL_FRAMES 20
#define USUAL_SPECULATIONS 8
#define MAX_PASSES 32
#define MAX_STARS 16

#define LEXER (&c->parser.lexer)

typedef KTI_VECTOR(struct kti_d_clause) clauses;

/* ---- Declarations */

static struct kti_type *parse_type(struct kti_compiler *c)
{
	const struct kti_syntax *type = kti_parse_type(&c->parser);

	return type ? kti_d_type_of(c, type) : NULL;
}

static void parse_declarator(struct kti_compiler *c, enum kti_d_scope scope, struct kti_type *type)
{
	for (int i = 0; i < MAX_STARS && kti_lex_accept(LEXER, "*"); i++)
		type = kti_type_pointer(c->q.arena, type, c->q.program->arch->word_size);

	const char *at = kti_lex_next(LEXER);
	struct kti_d_variable *variable =
		kti_d_variable(c, scope, kti_lex_need_name(LEXER, "a name"));
	struct kti_d_keys keys = { 0 };

	if (kti_lex_accept(LEXER, "[")) {
		do {
			if (!(keys.types[keys.count++] = parse_type(c)))
				kti_lex_expected(LEXER, "the type of a key");
		} while (keys.count < KT_PROBE_MAX_KEYS && kti_lex_accept(LEXER, ","));
		kti_lex_expect(LEXER, "]");
	}
	if (variable->definition)
		kti_d_fail(c, at, "%s is an inline already", variable->name);
	kti_d_define(c, variable, type, &keys, at);
	variable->is_declared = true;
}

static void parse_inline(struct kti_compiler *c, struct kti_type *type)
{
	const char *at = kti_lex_next(LEXER);
	struct kti_d_variable *variable =
		kti_d_variable(c, KTI_D_GLOBAL, kti_lex_need_name(LEXER, "a name"));

	kti_lex_expect(LEXER, "=");
	if (variable->type)
		kti_d_fail(c, at, "%s is declared already", variable->name);
	if (kti_d_failed(c))
		return;
	variable->type = type;
	variable->definition = kti_parse_expression(&c->parser);
}

/* A description such as BEGIN is never followed by a name. */
static bool sees_declaration(struct kti_compiler *c)
{
	const char *start = kti_lex_next(LEXER), *end = start;

	while (kti_is_name_char(*end))
		end++;

	const char *next = end + strspn(end, " \n"), *name = end + strspn(end, "* \n");

	/* In `char* p` it takes the space to tell the star from a wildcard. */
	return end > start && name > end &&
	       (next > end ? kti_is_name_char(*next) || *next == '*'
			   : name[-1] != '*' && kti_is_name_char(*name));
}

static void parse_declaration(struct kti_compiler *c)
{
	bool is_inline = kti_lex_accept(LEXER, "inline");
	enum kti_d_scope scope = kti_lex_accept(LEXER, "self")   ? KTI_D_THREAD
				 : kti_lex_accept(LEXER, "this") ? KTI_D_CLAUSE
								 : KTI_D_GLOBAL;
	struct kti_type *type = parse_type(c);

	if (!type && scope != KTI_D_GLOBAL)
		type = kti_d_integer(c, 4, true);
	if (!type) {
		kti_lex_expected(LEXER, "a probe description, or the declaration of a variable");
	} else if (is_inline) {
		parse_inline(c, type);
	} else {
		/* As in C, a star belongs to one name. */
		parse_declarator(c, scope, type);
		while (type->kind == KTI_POINTER)
			type = type->target;
		while (kti_lex_accept(LEXER, ","))
			parse_declarator(c, scope, type);
	}
	kti_lex_expect(LEXER, ";");
}

/* ---- Clauses */

static const char *parse_description(struct kti_compiler *c)
{
	const char *text = "";

	for (kti_lex_next(LEXER);;) {
		const char *at = LEXER->at;
		int len = (int)strcspn(at, " \n,/{};$\"");

		text = kti_arena_format(c->q.arena, "%s%.*s", text, len, at);
		LEXER->at += len;
		if (*LEXER->at != '$' || kti_d_failed(c))
			return text;
		LEXER->at += 1 + (LEXER->at[1] == '$');
		text = kti_arena_format(c->q.arena, "%s%s", text,
					kti_d_argument(c, &LEXER->at, ""));
	}
}

static const char *why_no_match(struct kti_compiler *c, const char *description)
{
	const struct kti_program *program = c->q.program;

	if (!kti_after(description, "fbt:"))
		return "";
	if (!c->catalog->has_functions)
		return ": the kernel was not compiled with KT_PROBE_CFLAGS";
	if (!kti_program_has_names(program))
		return ": functions have no names without the kernel's image";
	return ": a function has none if it was inlined, or if probes themselves need it";
}

static void parse_statements(struct kti_compiler *c, struct kti_d_clause *clause)
{
	while (!kti_d_failed(c) && !kti_lex_accept(LEXER, "}")) {
		if (kti_lex_accept(LEXER, ";"))
			continue;
		*KTI_PUSH(c->q.arena, &clause->statements) = kti_parse_sequence(&c->parser);
		if (!kti_lex_sees(LEXER, "}"))
			kti_lex_expect(LEXER, ";");
	}
}

static void parse_clause(struct kti_compiler *c, enum kti_probe_field last,
			 struct kti_d_clause *clause)
{
	do {
		const char *at = kti_lex_next(LEXER), *description = parse_description(c);
		size_t before = clause->probes.count;

		if (!*description)
			kti_lex_expected(LEXER, "a probe description");
		if (kti_d_failed(c))
			return;
		c->q.error = kti_catalog_match(c->catalog, description, last, c->q.arena,
					       &clause->probes);
		if (!kti_d_failed(c) && clause->probes.count == before && !c->allows_no_match)
			c->q.error = kti_error(KTI_ENOTFOUND,
					       "probe description %s does not match any probes%s",
					       description, why_no_match(c, description));
		kti_d_blame(c, at);
	} while (kti_lex_accept(LEXER, ","));
	if (kti_lex_accept(LEXER, "/")) {
		clause->predicate = kti_parse_sequence(&c->parser);
		kti_lex_expect(LEXER, "/");
	}
	if (kti_lex_accept(LEXER, "{"))
		parse_statements(c, clause);
	else if (*kti_lex_next(LEXER))
		kti_lex_expected(LEXER, "a predicate or \"{\"");
}

static void parse_sources(struct kti_compiler *c, clauses *all)
{
	KTI_EACH(source, &c->input->sources)
		kti_d_add_source(c, source, kti_d_option);
	KTI_EACH(option, &c->input->options)
		kti_d_option(c, NULL, *option);
	KTI_EACH(text, &c->texts) {
		if (!kti_d_failed(c))
			LEXER->at = text->start;
		while (!kti_d_failed(c) && *kti_lex_next(LEXER)) {
			if (sees_declaration(c))
				parse_declaration(c);
			else if (!kti_lex_accept(LEXER, ";"))
				parse_clause(c, text->source->last_field,
					     KTI_PUSH(c->q.arena, all));
		}
	}
	if (!all->count)
		kti_d_fail(c, NULL, "the script has no clause");
}

/* Compile each predicate and body only to learn the types of variables, and ignore failures. */
static void learn_types(struct kti_compiler *c, const clauses *all)
{
	c->has_changed = true;
	for (int pass = 0; pass < MAX_PASSES && c->has_changed; pass++) {
		c->has_changed = false;
		KTI_EACH(clause, all) {
			for (size_t i = 0; !i || (c->used_probe && i < clause->probes.count); i++) {
				c->probe =
					clause->probes.count
						? &c->catalog->probes.items[clause->probes.items[i]]
						: NULL;
				kti_d_clause(c, &(struct kti_d_clause){
							.predicate = clause->predicate });
				kti_error_free(kti_d_take_error(c));

				bool used_probe = c->used_probe;

				kti_d_clause(c, &(struct kti_d_clause){
							.statements = clause->statements });
				kti_error_free(kti_d_take_error(c));
				c->used_probe |= used_probe;
				c->script->code.count = c->script->actions.count =
					c->script->clauses.count = 0;
			}
		}
	}
}

/* A clause is compiled for each of its probes only if that makes a difference, and mostly even then
 * it comes out as the one before. */
static uint32_t compile_for_probe(struct kti_compiler *c, const struct kti_d_clause *clause,
				  bool is_first)
{
	struct kti_script *script = c->script;

	if (!is_first && !c->used_probe)
		return (uint32_t)script->clauses.count - 1;

	uint32_t index = kti_d_clause(c, clause);
	const struct kt_script_clause *new = &script->clauses.items[index], *old = new - !is_first;

	if (is_first || new->size != old->size || new->count != old->count ||
	    memcmp(script->code.items + new->code, script->code.items + old->code, new->size) !=
		    0 ||
	    (new->count &&memcmp(script->actions.items + new->first,
				 script->actions.items + old->first,
				 new->count * sizeof(*script->actions.items)) != 0))
		return index;
	script->code.count = new->code;
	script->actions.count = new->first;
	return (uint32_t)--script->clauses.count - 1;
}

static uint32_t family_of(struct kti_compiler *c, const struct kti_probe *probe)
{
	struct kt_script_family family = { .kind = probe->kind,
					   .is_return = probe->is_return,
					   .period_low = (uint32_t)probe->period_ns,
					   .period_high = (uint32_t)(probe->period_ns >> 32) };

	family.provider = kti_d_text_blob(c, probe->fields[KTI_PROVIDER]);
	family.module = kti_d_text_blob(c, probe->fields[KTI_MODULE]);
	family.name = kti_d_text_blob(c, probe->fields[KTI_PROBE_NAME]);
	KTI_EACH(known, &c->script->families)
		if (!memcmp(known, &family, sizeof(family)))
			return (uint32_t)(known - c->script->families.items);
	*KTI_PUSH(c->q.arena, &c->script->families) = family;
	return (uint32_t)c->script->families.count - 1;
}

static void compile_all(struct kti_compiler *c, const clauses *all)
{
	struct kti_script *script = c->script;
	kti_probe_indexes *enabled =
		kti_arena_alloc(c->q.arena, c->catalog->probes.count, sizeof(*enabled));
	size_t timers = 0;

	KTI_EACH(clause, all) {
		c->probe = NULL;
		if (!clause->probes.count && !kti_d_failed(c))
			kti_d_clause(c, clause);
		for (size_t i = 0; i < clause->probes.count && !kti_d_failed(c); i++) {
			c->probe = &c->catalog->probes.items[clause->probes.items[i]];
			*KTI_PUSH(c->q.arena, &enabled[clause->probes.items[i]]) =
				compile_for_probe(c, clause, !i);
		}
	}
	KTI_EACH(probe, &c->catalog->probes) {
		uint32_t index = (uint32_t)(probe - c->catalog->probes.items);

		if (!enabled[index].count)
			continue;

		struct kt_script_probe row = { .family = family_of(c, probe),
					       .target = probe->target,
					       .id = index + 1,
					       .first = (uint32_t)script->enablings.count,
					       .count = (uint32_t)enabled[index].count };

		row.function = kti_d_text_blob(c, probe->fields[KTI_FUNCTION_NAME]);
		*KTI_PUSH(c->q.arena, &script->probes) = row;
		KTI_EACH(clause, &enabled[index])
			*KTI_PUSH(c->q.arena, &script->enablings) = *clause;
		timers += probe->period_ns != 0;
	}
	if (timers > KT_PROBE_MAX_TIMERS)
		kti_d_fail(c, NULL, "a script can have at most %d profile and tick probes",
			   KT_PROBE_MAX_TIMERS);
}

struct kti_error *kti_d_compile(const struct kti_d_input *input, struct kti_program *program,
				struct kti_catalog *catalog, struct kti_arena *arena,
				struct kti_script *script)
{
	struct kti_compiler c = { .q = kti_query_of(program, arena),
				  .parser = { { &c.q, .is_script = true },
					      .dialect = &kti_d_dialect },
				  .input = input,
				  .catalog = catalog,
				  .script = script,
				  .stack_frames = USUAL_FRAMES,
				  .user_frames = USUAL_FRAMES,
				  .speculations = USUAL_SPECULATIONS };
	clauses all = { 0 };

	*script = (struct kti_script){ .header = { .version = KT_PROBE_VERSION,
						   .lease_ms = USUAL_LEASE_MS,
						   .string_size = USUAL_STRING_SIZE } };
	kti_program_load(program);
	parse_sources(&c, &all);
	if (!kti_d_failed(&c)) {
		learn_types(&c, &all);
		compile_all(&c, &all);
	}
	kti_map_free(&c.names);
	kti_map_free(&c.constants);
	return kti_d_take_error(&c);
}
