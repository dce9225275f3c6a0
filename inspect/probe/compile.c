/* A script's top level: its declarations, its clauses, and the probes that those are for. */
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/probe/compiler.h"

#define USUAL_LEASE_MS 5000
#define USUAL_STRING_SIZE 256
#define USUAL_FRAMES 20
#define USUAL_SPECULATIONS 8
#define MAX_PASSES 32
#define MAX_STARS 16

struct clause {
	const char *predicate, *body;
	kti_probe_indexes probes; /* it fires as often as one is here */
};

typedef KTI_VECTOR(struct clause) clauses;

/* ---- Declarations */

static void parse_declarator(struct kti_compiler *c, enum kti_d_scope scope, struct kti_type *type)
{
	for (int i = 0; i < MAX_STARS && kti_d_accept(c, "*"); i++)
		type = kti_type_pointer(c->arena, type, c->parser.eval.program->arch->word_size);

	const char *at = kti_d_next(c);
	struct kti_d_variable *variable = kti_d_variable(c, scope, kti_d_name(c));
	struct kti_d_keys keys = { 0 };

	if (kti_d_accept(c, "[")) {
		do {
			if (!(keys.types[keys.count++] = kti_d_type_named(c)))
				kti_d_expected(c, "the type of a key");
		} while (keys.count < KT_PROBE_MAX_KEYS && kti_d_accept(c, ","));
		kti_d_expect(c, "]");
	}
	if (variable->definition)
		kti_d_fail(c, at, "%s is an inline already", variable->name);
	kti_d_define(c, variable, type, &keys, at);
	variable->is_declared = true;
}

/* Where the first of those characters is, outside literals. */
static const char *skip_to(const char *at, const char *stops)
{
	while (*at && !strchr(stops, *at))
		at = *at == '"' || *at == '\'' ? kti_d_past_quoted(at) : at + 1;
	return at;
}

static void parse_inline(struct kti_compiler *c, struct kti_type *type)
{
	const char *at = kti_d_next(c);
	struct kti_d_variable *variable = kti_d_variable(c, KTI_D_GLOBAL, kti_d_name(c));

	kti_d_expect(c, "=");
	if (variable->type)
		kti_d_fail(c, at, "%s is declared already", variable->name);
	if (kti_d_failed(c))
		return;
	variable->type = type;
	variable->definition = c->parser.at;
	c->parser.at = skip_to(c->parser.at, ";");
}

/* A description such as BEGIN is never followed by a name. */
static bool sees_declaration(struct kti_compiler *c)
{
	const char *start = kti_d_next(c), *end = start;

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
	bool is_inline = kti_d_accept(c, "inline");
	enum kti_d_scope scope = kti_d_accept(c, "self")   ? KTI_D_THREAD
				 : kti_d_accept(c, "this") ? KTI_D_CLAUSE
							   : KTI_D_GLOBAL;
	struct kti_type *type = kti_d_type_named(c);

	if (!type && scope != KTI_D_GLOBAL)
		type = kti_d_integer(c, 4, true);
	if (!type) {
		kti_d_expected(c, "a probe description, or the declaration of a variable");
	} else if (is_inline) {
		parse_inline(c, type);
	} else {
		/* As in C, a star belongs to one name. */
		parse_declarator(c, scope, type);
		while (type->kind == KTI_POINTER)
			type = type->target;
		while (kti_d_accept(c, ","))
			parse_declarator(c, scope, type);
	}
	kti_d_expect(c, ";");
}

/* ---- Clauses */

static const char *parse_description(struct kti_compiler *c)
{
	const char *text = "";

	for (kti_d_next(c);;) {
		const char *at = c->parser.at;
		int len = (int)strcspn(at, " \n,/{};$\"");

		text = kti_arena_format(c->arena, "%s%.*s", text, len, at);
		c->parser.at += len;
		if (*c->parser.at != '$' || kti_d_failed(c))
			return text;
		c->parser.at += 1 + (c->parser.at[1] == '$');
		text = kti_arena_format(c->arena, "%s%s", text,
					kti_d_argument(c, &c->parser.at, ""));
	}
}

static const char *why_no_match(struct kti_compiler *c, const char *description)
{
	const struct kti_program *program = c->parser.eval.program;

	if (!kti_after(description, "fbt:"))
		return "";
	if (!c->catalog->has_functions)
		return ": the kernel was not compiled with KT_PROBE_CFLAGS";
	if (!kti_program_has_names(program))
		return ": functions have no names without the kernel's image";
	return ": a function has none if it was inlined, or if probes themselves need it";
}

static void parse_clause(struct kti_compiler *c, enum kti_probe_field last, struct clause *clause)
{
	do {
		const char *at = kti_d_next(c), *description = parse_description(c);
		size_t before = clause->probes.count;

		if (!*description)
			kti_d_expected(c, "a probe description");
		if (kti_d_failed(c))
			return;
		c->parser.eval.err =
			kti_catalog_match(c->catalog, description, last, c->arena, &clause->probes);
		if (!kti_d_failed(c) && clause->probes.count == before && !c->allows_no_match)
			c->parser.eval.err = kti_error(
				KTI_ENOTFOUND, "probe description %s does not match any probes%s",
				description, why_no_match(c, description));
		c->error_at = kti_d_failed(c) ? at : NULL;
	} while (kti_d_accept(c, ","));
	if (*kti_d_next(c) == '/' && !kti_d_failed(c)) {
		clause->predicate = c->parser.at + 1;
		c->parser.at = skip_to(c->parser.at, "{");
	}
	if (kti_d_sees(c, "{")) {
		clause->body = c->parser.at;
		c->parser.at = skip_to(c->parser.at, "}");
		c->parser.at += *c->parser.at == '}';
	} else if (*kti_d_next(c)) {
		kti_d_expected(c, "a predicate or \"{\"");
	}
}

static void parse_sources(struct kti_compiler *c, clauses *all)
{
	KTI_EACH(source, &c->input->sources)
		kti_d_add_source(c, source, kti_d_option);
	KTI_EACH(option, &c->input->options)
		kti_d_option(c, NULL, *option);
	KTI_EACH(text, &c->texts) {
		if (!kti_d_failed(c))
			c->parser.at = text->start;
		while (!kti_d_failed(c) && *kti_d_next(c)) {
			if (sees_declaration(c))
				parse_declaration(c);
			else if (!kti_d_accept(c, ";"))
				parse_clause(c, text->source->last_field, KTI_PUSH(c->arena, all));
		}
	}
	if (!all->count)
		kti_d_fail(c, NULL, "the script has no clause");
}

/* Compile each part for what it says of variables, and ignore what goes wrong. */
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
				kti_d_clause(c, clause->predicate, NULL);
				kti_error_free(kti_d_take_error(c));

				bool used_probe = c->used_probe;

				kti_d_clause(c, NULL, clause->body);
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
static uint32_t compile_for_probe(struct kti_compiler *c, const struct clause *clause,
				  bool is_first)
{
	struct kti_script *script = c->script;

	if (!is_first && !c->used_probe)
		return (uint32_t)script->clauses.count - 1;

	uint32_t index = kti_d_clause(c, clause->predicate, clause->body);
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
	*KTI_PUSH(c->arena, &c->script->families) = family;
	return (uint32_t)c->script->families.count - 1;
}

static void compile_all(struct kti_compiler *c, const clauses *all)
{
	struct kti_script *script = c->script;
	kti_probe_indexes *enabled =
		kti_arena_alloc(c->arena, c->catalog->probes.count, sizeof(*enabled));
	size_t timers = 0;

	KTI_EACH(clause, all) {
		c->probe = NULL;
		if (!clause->probes.count && !kti_d_failed(c))
			kti_d_clause(c, clause->predicate, clause->body);
		for (size_t i = 0; i < clause->probes.count && !kti_d_failed(c); i++) {
			c->probe = &c->catalog->probes.items[clause->probes.items[i]];
			*KTI_PUSH(c->arena, &enabled[clause->probes.items[i]]) =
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
		*KTI_PUSH(c->arena, &script->probes) = row;
		KTI_EACH(clause, &enabled[index])
			*KTI_PUSH(c->arena, &script->enablings) = *clause;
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
	struct kti_compiler c = { .parser.eval = { .program = program, .arena = arena },
				  .arena = arena,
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
