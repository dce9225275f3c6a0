/* A clause's statements: actions, aggregations and expressions. */
#include <string.h>

#include "inspect/probe/compiler.h"
#include "inspect/probe/conversion.h"

#define MAX_TRACED 2048 /* well within a record */

struct statement {
	struct kti_compiler *c;
	const char *at;
	struct kt_script_action action;
	KTI_VECTOR(uint8_t) types, maps;
};

static void put(struct statement *s, struct kti_operand value)
{
	uint8_t type = kti_d_type_code(value.type);

	*KTI_PUSH(s->c->arena, &s->types) = type;
	kti_d_call(s->c, KT_CALL_PUT, type >= KT_VALUE_STRING, 1, false);
}

static struct kti_operand number(struct kti_compiler *c)
{
	return kti_d_scalar(c, kti_d_expression(c));
}

static void parse_trace(struct statement *s)
{
	put(s, kti_d_settle(s->c, kti_d_expression(s->c)));
}

static void parse_tracemem(struct statement *s)
{
	struct kti_compiler *c = s->c;

	number(c);
	kti_d_expect(c, ",");
	kti_d_push(c, (uint64_t)kti_d_number(c, "the size", 1, MAX_TRACED));
	kti_d_call(c, KT_CALL_BYTES, 0, 2, true);
	put(s, kti_d_value(kti_d_type(KT_VALUE_BYTES), s->at));
	if (kti_d_accept(c, ","))
		put(s, number(c));
}

static void parse_exit(struct statement *s)
{
	struct kti_operand status = number(s->c);

	kti_d_call(s->c, KT_CALL_EXIT, 0, 1, true);
	put(s, status);
	s->c->cannot_speculate = true;
}

/* ---- Formats */

static const char *parse_format(struct statement *s)
{
	struct kti_compiler *c = s->c;
	size_t code = c->script->code.count;
	struct kti_operand format = kti_d_expression(c);

	if (!format.text || kti_d_failed(c)) {
		kti_d_fail(c, format.at, "a format must be a string constant");
		return "";
	}
	format.code = code;
	kti_d_retract(c, format);
	s->action.format = kti_d_text_blob(c, format.text);
	return format.text;
}

/* False at the format's end. */
static bool next_conversion(struct statement *s, const char **format, struct kti_conversion *next)
{
	while (!kti_d_failed(s->c) && (*format = strchr(*format, '%'))) {
		const char *start = *format;

		*format = kti_scan_conversion(start + 1, next);
		if (!next->spec.conversion)
			kti_d_fail(s->c, s->at, "%.*s is no conversion", (int)(*format - start),
				   start);
		else if (next->spec.conversion != '%')
			return true;
	}
	return false;
}

static void parse_converted(struct statement *s, char conversion)
{
	struct kti_compiler *c = s->c;

	if (!kti_d_accept(c, ","))
		kti_d_fail(c, NULL, "the format's %%%c lacks a value", conversion);

	struct kti_operand value = kti_d_load(c, kti_d_expression(c));

	if ((conversion == 's' || conversion == 'S') && kti_d_is_scalar(value.type))
		value = kti_d_string(c, value, false);
	if (!kti_conversion_takes(conversion, kti_d_type_code(value.type)))
		kti_d_fail(c, value.at, "%%%c cannot show a value of type %s", conversion,
			   kti_d_type_name(c, value.type));
	put(s, value);
}

static void parse_printf(struct statement *s)
{
	struct kti_conversion next;

	for (const char *format = parse_format(s); next_conversion(s, &format, &next);) {
		if (next.is_aggregate)
			kti_d_fail(s->c, s->at, "%%@ is for printa");
		if (next.spec.width == KT_SPEC_STAR)
			parse_converted(s, 'd');
		if (next.spec.precision == KT_SPEC_STAR)
			parse_converted(s, 'd');
		parse_converted(s, next.spec.conversion);
	}
	if (kti_d_sees(s->c, ","))
		kti_d_fail(s->c, NULL, "there are more values than the format has conversions");
}

/* ---- Aggregations */

static struct kti_d_variable *parse_aggregation(struct kti_compiler *c)
{
	kti_d_expect(c, "@");

	const char *name = *c->parser.at == ' ' ? NULL : kti_parser_name(&c->parser);

	c->cannot_speculate = true;
	return kti_d_variable(c, KTI_D_AGGREGATION, name ? name : "");
}

static const struct kti_d_variable *put_generation(struct statement *s, enum kt_probe_call call)
{
	const char *at = kti_d_next(s->c);
	const struct kti_d_variable *aggregation = parse_aggregation(s->c);

	if (!aggregation->type)
		kti_d_fail(s->c, at, "nothing is aggregated in %s", aggregation->name);
	*KTI_PUSH(s->c->arena, &s->maps) = (uint8_t)aggregation->index;
	kti_d_call(s->c, call, aggregation->index, 0, true);
	kti_d_call(s->c, KT_CALL_PUT, 0, 1, false);
	return aggregation;
}

static bool have_like_keys(const struct kti_d_variable *left, const struct kti_d_variable *right)
{
	bool have = left->key_count == right->key_count;

	for (size_t i = 0; have && i < left->key_count; i++)
		have = left->keys[i] == right->keys[i] ||
		       (kti_d_is_scalar(left->keys[i]) && kti_d_is_scalar(right->keys[i]));
	return have;
}

static void parse_printa(struct statement *s)
{
	struct kti_compiler *c = s->c;
	const char *format = "";
	struct kti_conversion next;
	size_t key = 0;

	if (!kti_d_sees(c, "@")) {
		format = parse_format(s);
		kti_d_expect(c, ",");
	}

	const struct kti_d_variable *first = put_generation(s, KT_CALL_GENERATION);

	while (kti_d_accept(c, ","))
		if (!have_like_keys(first, put_generation(s, KT_CALL_GENERATION)))
			kti_d_fail(c, s->at,
				   "the aggregations of one printa must have the same keys");
	while (next_conversion(s, &format, &next)) {
		char letter = next.spec.conversion;

		if (next.spec.width == KT_SPEC_STAR || next.spec.precision == KT_SPEC_STAR)
			kti_d_fail(c, s->at, "printa has no value for a *");
		else if (!next.is_aggregate && key == first->key_count)
			kti_d_fail(c, s->at, "%s has no key for %%%c; %%@%c shows its value",
				   first->name, letter, letter);
		else if (!kti_conversion_takes(
				 letter,
				 next.is_aggregate ? 8 : kti_d_type_code(first->keys[key++])))
			kti_d_fail(c, s->at, "%%%c cannot show that part of %s", letter,
				   first->name);
	}
}

static void parse_clear(struct statement *s)
{
	put_generation(s, KT_CALL_RETIRE);
}

static void parse_trunc(struct statement *s)
{
	put_generation(s, KT_CALL_RETIRE);
	if (kti_d_accept(s->c, ","))
		put(s, number(s->c));
}

static void parse_denormalize(struct statement *s)
{
	put_generation(s, KT_CALL_GENERATION);
}

static void parse_normalize(struct statement *s)
{
	parse_denormalize(s);
	kti_d_expect(s->c, ",");
	put(s, number(s->c));
}

static void parse_levels(struct kti_compiler *c, struct kt_script_map *map, const char *at)
{
	kti_d_expect(c, ",");

	int64_t base = kti_d_number(c, "the lower bound", INT32_MIN, INT32_MAX - 1);

	kti_d_expect(c, ",");

	int64_t span = kti_d_number(c, "the upper bound", base + 1, INT32_MAX) - base;
	int64_t step = kti_d_accept(c, ",") ? kti_d_number(c, "the step", 1, span) : 1;

	if (span / step > KT_PROBE_MAX_LEVELS)
		kti_d_fail(c, at, "lquantize has at most %d levels", KT_PROBE_MAX_LEVELS);
	map->base = (uint32_t)base;
	map->step = (uint32_t)step;
	map->levels = (uint32_t)(span / step);
}

static void parse_aggregating(struct kti_compiler *c, const char *at)
{
	static const char *const functions[] = { "count", "sum",      "min",      "max",
						 "avg",   "quantize", "lquantize" };
	struct kti_d_variable *aggregation = parse_aggregation(c);
	struct kti_d_keys keys = kti_d_subscripts(c, aggregation);
	struct kt_script_map wanted = { 0 };
	bool is_new = !aggregation->type;

	kti_d_expect(c, "=");
	while (wanted.kind < KTI_COUNT(functions) && !kti_d_accept(c, functions[wanted.kind]))
		wanted.kind++;
	if (wanted.kind == KTI_COUNT(functions))
		kti_d_expected(c, "count, sum, min, max, avg, quantize or lquantize");
	kti_d_expect(c, "(");
	if (wanted.kind != KT_MAP_COUNT)
		number(c);
	if (wanted.kind == KT_MAP_LQUANTIZE)
		parse_levels(c, &wanted, at);
	if (wanted.kind >= KT_MAP_QUANTIZE && kti_d_accept(c, ","))
		number(c);
	else if (wanted.kind >= KT_MAP_QUANTIZE)
		kti_d_push(c, 1);
	kti_d_expect(c, ")");
	kti_d_define(c, aggregation, kti_d_integer(c, 8, true), &keys, at);
	if (kti_d_failed(c))
		return;

	struct kt_script_map *map = &c->script->maps.items[aggregation->index];

	if (!is_new && (map->kind != wanted.kind || map->base != wanted.base ||
			map->step != wanted.step || map->levels != wanted.levels)) {
		kti_d_fail(c, at, "%s is aggregated in another way elsewhere", aggregation->name);
		return;
	}
	map->kind = wanted.kind;
	map->base = wanted.base;
	map->step = wanted.step;
	map->levels = wanted.levels;
	kti_d_call(c, KT_CALL_AGGREGATE, aggregation->index, keys.count + KT_MAP_INPUTS(map->kind),
		   false);
}

/* ---- Speculations */

/* The id stays on the stack until the clause's end. */
static void parse_speculate(struct statement *s)
{
	if (s->c->records || s->c->speculates)
		kti_d_fail(s->c, s->at,
			   "speculate must come once, before all that the clause records");
	number(s->c);
	s->c->speculates = true;
}

static void parse_resolution(struct statement *s)
{
	number(s->c);
	kti_d_call(s->c, KT_CALL_RESOLVE, *s->at == 'c', 1, false);
	s->c->cannot_speculate = true;
}

/* ---- Clauses */

static bool parse_action(struct statement *s)
{
	static const struct {
		const char *name;
		enum kt_action_kind kind;
		void (*parse)(struct statement *s);
	} actions[] = {
		{ "trace", KT_DO_TRACE, parse_trace },
		{ "tracemem", KT_DO_TRACEMEM, parse_tracemem },
		{ "printf", KT_DO_PRINTF, parse_printf },
		{ "exit", KT_DO_EXIT, parse_exit },
		{ "printa", KT_DO_PRINTA, parse_printa },
		{ "clear", KT_DO_CLEAR, parse_clear },
		{ "trunc", KT_DO_TRUNC, parse_trunc },
		{ "normalize", KT_DO_NORMALIZE, parse_normalize },
		{ "denormalize", KT_DO_NORMALIZE, parse_denormalize },
		{ "speculate", KT_DO_NOTHING, parse_speculate },
		{ "commit", KT_DO_NOTHING, parse_resolution },
		{ "discard", KT_DO_NOTHING, parse_resolution },
	};

	for (size_t i = 0; i < KTI_COUNT(actions); i++) {
		if (!kti_d_accept(s->c, actions[i].name))
			continue;
		if (!kti_d_accept(s->c, "("))
			break;
		s->action.kind = actions[i].kind;
		actions[i].parse(s);
		kti_d_expect(s->c, ")");
		return true;
	}
	s->c->parser.at = s->at;
	return false;
}

static void parse_statement(struct kti_compiler *c)
{
	struct statement s = { .c = c, .at = kti_d_next(c) };

	s.action.start = (uint32_t)(c->script->code.count - c->code_start);
	s.action.line = kti_d_line(c, s.at);
	if (kti_d_sees(c, "@")) {
		parse_aggregating(c, s.at);
	} else if (!parse_action(&s)) {
		struct kti_operand value = kti_d_load(c, kti_d_expressions(c));

		/* Such as stack(), which on its own is an action. */
		if (kti_d_is_scalar(value.type) || kti_d_is_string(value.type)) {
			kti_d_op(c, KT_OP_DROP, -1);
		} else {
			s.action.kind = KT_DO_TRACE;
			put(&s, value);
		}
	}
	c->records |= s.action.kind != KT_DO_NOTHING;
	if (c->speculates && c->cannot_speculate)
		kti_d_fail(c, s.at,
			   "a clause that speculates cannot aggregate, commit, discard or exit");
	s.action.types = kti_d_blob(c, s.types.items, s.types.count);
	s.action.maps = kti_d_blob(c, s.maps.items, s.maps.count);
	*KTI_PUSH(c->arena, &c->script->actions) = s.action;
}

static void parse_body(struct kti_compiler *c, const char *body)
{
	c->parser.at = body;
	kti_d_expect(c, "{");
	while (!kti_d_failed(c) && !kti_d_accept(c, "}")) {
		if (kti_d_accept(c, ";"))
			continue;
		parse_statement(c);
		if (!kti_d_sees(c, "}"))
			kti_d_expect(c, ";");
	}
}

uint32_t kti_d_clause(struct kti_compiler *c, const char *predicate, const char *body)
{
	struct kti_script *script = c->script;
	size_t first = script->actions.count, skip = 0;

	c->code_start = script->code.count;
	c->steps = c->depth = 0;
	c->used_probe = c->records = c->speculates = c->cannot_speculate = false;
	if (predicate) {
		c->parser.at = predicate;
		kti_d_negate(c, kti_d_expressions(c));
		kti_d_expect(c, "/");
		skip = kti_d_jump(c, KT_OP_JUMP_IF);
	}
	if (body && !kti_d_failed(c))
		parse_body(c, body);
	/* With no statement, the default action records that the probe has fired. */
	if (c->speculates)
		kti_d_call(c, KT_CALL_SPECULATE, 0, 1, false);
	else if (c->records || script->actions.count == first)
		kti_d_call(c, KT_CALL_SUBMIT, 0, 0, false);
	if (predicate)
		kti_d_land(c, skip);
	kti_d_op(c, KT_OP_LEAVE, 0);
	*KTI_PUSH(c->arena, &script->clauses) = (struct kt_script_clause){
		(uint32_t)c->code_start, (uint32_t)(script->code.count - c->code_start),
		(uint32_t)first, (uint32_t)(script->actions.count - first)
	};
	return (uint32_t)script->clauses.count - 1;
}
