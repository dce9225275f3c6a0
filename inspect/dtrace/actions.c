/* A clause's statements: actions, aggregations and expressions. */
#include <string.h>

#include "inspect/dtrace/compiler.h"
#include "inspect/dtrace/conversion.h"

#define MAX_TRACED 2048 /* well within a record */

struct statement {
	struct kti_compiler *c;
	const char *at;
	const struct kti_syntax *call;
	size_t taken; /* of the call's arguments */
	struct kt_script_action action;
	KTI_VECTOR(uint8_t) types, maps;
};

static void put(struct statement *s, struct kti_operand value)
{
	uint8_t type = kti_d_type_code(value.type);

	*KTI_PUSH(s->c->q.arena, &s->types) = type;
	kti_d_call(s->c, KT_CALL_PUT, type >= KT_VALUE_STRING, 1, false);
}

static bool has_more(const struct statement *s)
{
	return s->taken < s->call->list.count && !kti_d_failed(s->c);
}

/* The call's next argument. If it has no more, that is a failure. */
static const struct kti_syntax *argument(struct statement *s)
{
	return kti_d_has_arguments(s->c, s->call, s->taken + 1, SIZE_MAX)
		       ? s->call->list.items[s->taken++]
		       : s->call;
}

static struct kti_operand number(struct statement *s)
{
	return kti_d_scalar(s->c, kti_d_expression(s->c, argument(s)));
}

static void emit_trace(struct statement *s)
{
	put(s, kti_d_settle(s->c, kti_d_expression(s->c, argument(s))));
}

static void emit_tracemem(struct statement *s)
{
	struct kti_compiler *c = s->c;

	number(s);
	kti_d_push(c, (uint64_t)kti_d_number(c, argument(s), "the size", 1, MAX_TRACED));
	kti_d_call(c, KT_CALL_BYTES, 0, 2, true);
	put(s, kti_d_value(kti_d_type(KT_VALUE_BYTES), s->at));
	if (has_more(s))
		put(s, number(s));
}

static void emit_exit(struct statement *s)
{
	struct kti_operand status = number(s);

	kti_d_call(s->c, KT_CALL_EXIT, 0, 1, true);
	put(s, status);
	s->c->cannot_speculate = true;
}

/* ---- Formats */

static const char *take_format(struct statement *s)
{
	struct kti_compiler *c = s->c;
	size_t code = c->script->code.count;
	struct kti_operand format = kti_d_expression(c, argument(s));

	if (!format.text || kti_d_failed(c)) {
		kti_d_fail(c, format.at, "a format must be a string constant");
		return "";
	}
	format.code = code;
	kti_d_retract(c, format);
	s->action.format = kti_d_text_blob(c, format.text);
	return format.text;
}

/* Scan the next conversion that takes a value. False at the format's end. */
static bool next_conversion(struct statement *s, const char **format, struct kti_d_conversion *next)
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

static void emit_converted(struct statement *s, char conversion)
{
	struct kti_compiler *c = s->c;

	if (!has_more(s))
		kti_d_fail(c, NULL, "the format's %%%c lacks a value", conversion);

	struct kti_operand value = kti_d_load(c, kti_d_expression(c, argument(s)));

	if ((conversion == 's' || conversion == 'S') && kti_d_is_scalar(value.type))
		value = kti_d_string(c, value, false);
	if (!kti_conversion_takes(conversion, kti_d_type_code(value.type)))
		kti_d_fail(c, value.at, "%%%c cannot show a value of type %s", conversion,
			   kti_d_type_name(c, value.type));
	put(s, value);
}

static void emit_printf(struct statement *s)
{
	struct kti_d_conversion next;

	for (const char *format = take_format(s); next_conversion(s, &format, &next);) {
		if (next.is_aggregate)
			kti_d_fail(s->c, s->at, "%%@ is for printa");
		if (next.spec.width == KT_SPEC_STAR)
			emit_converted(s, 'd');
		if (next.spec.precision == KT_SPEC_STAR)
			emit_converted(s, 'd');
		emit_converted(s, next.spec.conversion);
	}
	if (has_more(s))
		kti_d_fail(s->c, argument(s)->at,
			   "there are more values than the format has conversions");
}

/* ---- Aggregations */

static struct kti_d_variable *aggregation_named(struct kti_compiler *c,
						const struct kti_syntax *node)
{
	if (node->kind != KTI_SYNTAX_AGGREGATION)
		kti_d_fail(c, node->at, "expected an aggregation, such as @name, with no keys");
	c->cannot_speculate = true;
	return kti_d_variable(c, KTI_D_AGGREGATION, kti_d_failed(c) ? "" : node->text);
}

static const struct kti_d_variable *put_generation(struct statement *s, enum kt_probe_call call)
{
	const struct kti_syntax *node = argument(s);
	const struct kti_d_variable *aggregation = aggregation_named(s->c, node);

	if (!aggregation->type)
		kti_d_fail(s->c, node->at, "nothing is aggregated in %s", aggregation->name);
	*KTI_PUSH(s->c->q.arena, &s->maps) = (uint8_t)aggregation->index;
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

static void emit_printa(struct statement *s)
{
	struct kti_compiler *c = s->c;
	const char *format = "";
	struct kti_d_conversion next;
	size_t key = 0;

	if (has_more(s) && *s->call->list.items[0]->at != '@')
		format = take_format(s);

	const struct kti_d_variable *first = put_generation(s, KT_CALL_GENERATION);

	while (has_more(s))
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

static void emit_clear(struct statement *s)
{
	put_generation(s, KT_CALL_RETIRE);
}

static void emit_trunc(struct statement *s)
{
	put_generation(s, KT_CALL_RETIRE);
	if (has_more(s))
		put(s, number(s));
}

static void emit_denormalize(struct statement *s)
{
	put_generation(s, KT_CALL_GENERATION);
}

static void emit_normalize(struct statement *s)
{
	emit_denormalize(s);
	put(s, number(s));
}

static void take_levels(struct statement *s, struct kt_script_map *map)
{
	struct kti_compiler *c = s->c;
	int64_t base = kti_d_number(c, argument(s), "the lower bound", INT32_MIN, INT32_MAX - 1);
	int64_t span = kti_d_number(c, argument(s), "the upper bound", base + 1, INT32_MAX) - base;
	int64_t step = has_more(s) ? kti_d_number(c, argument(s), "the step", 1, span) : 1;

	if (span / step > KT_PROBE_MAX_LEVELS)
		kti_d_fail(c, s->at, "lquantize has at most %d levels", KT_PROBE_MAX_LEVELS);
	map->base = (uint32_t)base;
	map->step = (uint32_t)step;
	map->levels = (uint32_t)(span / step);
}

/* The @name of `@name = ...` or `@name[keys] = ...`, or NULL for any other statement. */
static const struct kti_syntax *aggregated_in(const struct kti_syntax *statement)
{
	const struct kti_syntax *left = statement->kind == KTI_SYNTAX_ASSIGN ? statement->a : NULL;

	if (left && left->kind == KTI_SYNTAX_INDEX)
		left = left->a;
	return left && left->kind == KTI_SYNTAX_AGGREGATION ? left : NULL;
}

/* Emit the inputs of the aggregating function that the statement calls. */
static struct kt_script_map take_function(struct statement *s)
{
	static const char *const functions[] = { "count", "sum",      "min",      "max",
						 "avg",   "quantize", "lquantize" };
	struct kt_script_map map = { 0 };

	while (map.kind < KTI_COUNT(functions) && (s->call->kind != KTI_SYNTAX_CALL ||
						   strcmp(s->call->text, functions[map.kind]) != 0))
		map.kind++;
	if (map.kind == KTI_COUNT(functions))
		kti_d_fail(
			s->c, s->call->at,
			"syntax error: expected count, sum, min, max, avg, quantize or lquantize");
	if (map.kind != KT_MAP_COUNT)
		number(s);
	if (map.kind == KT_MAP_LQUANTIZE)
		take_levels(s, &map);
	if (map.kind >= KT_MAP_QUANTIZE && has_more(s))
		number(s);
	else if (map.kind >= KT_MAP_QUANTIZE)
		kti_d_push(s->c, 1);
	kti_d_has_arguments(s->c, s->call, 0, s->taken);
	return map;
}

static void emit_aggregating(struct statement *s, const struct kti_syntax *assignment)
{
	struct kti_compiler *c = s->c;
	const char *at = s->at;
	struct kti_d_variable *aggregation = aggregation_named(c, aggregated_in(assignment));
	struct kti_d_keys keys = kti_d_subscripts(c, aggregation, assignment->a);
	bool is_new = !aggregation->type;

	s->call = assignment->b;

	struct kt_script_map wanted = take_function(s);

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

/* The speculation's id stays on the stack until the clause's end. */
static void emit_speculate(struct statement *s)
{
	if (s->c->records || s->c->speculates)
		kti_d_fail(s->c, s->at,
			   "speculate must come once, before all that the clause records");
	number(s);
	s->c->speculates = true;
}

static void emit_resolution(struct statement *s)
{
	number(s);
	kti_d_call(s->c, KT_CALL_RESOLVE, *s->at == 'c', 1, false);
	s->c->cannot_speculate = true;
}

/* ---- Clauses */

static bool emit_action(struct statement *s)
{
	static const struct {
		const char *name;
		enum kt_action_kind kind;
		void (*emit)(struct statement *s);
	} actions[] = {
		{ "trace", KT_DO_TRACE, emit_trace },
		{ "tracemem", KT_DO_TRACEMEM, emit_tracemem },
		{ "printf", KT_DO_PRINTF, emit_printf },
		{ "exit", KT_DO_EXIT, emit_exit },
		{ "printa", KT_DO_PRINTA, emit_printa },
		{ "clear", KT_DO_CLEAR, emit_clear },
		{ "trunc", KT_DO_TRUNC, emit_trunc },
		{ "normalize", KT_DO_NORMALIZE, emit_normalize },
		{ "denormalize", KT_DO_NORMALIZE, emit_denormalize },
		{ "speculate", KT_DO_NOTHING, emit_speculate },
		{ "commit", KT_DO_NOTHING, emit_resolution },
		{ "discard", KT_DO_NOTHING, emit_resolution },
	};

	for (size_t i = 0; i < KTI_COUNT(actions); i++) {
		if (s->call->kind != KTI_SYNTAX_CALL || strcmp(s->call->text, actions[i].name) != 0)
			continue;
		s->action.kind = actions[i].kind;
		actions[i].emit(s);
		kti_d_has_arguments(s->c, s->call, 0, s->taken);
		return true;
	}
	return false;
}

static const char *start_of(const struct kti_syntax *node)
{
	const char *at = node->at;

	for (; node; node = node->a)
		at = KTI_MIN(at, node->at);
	return at;
}

static void emit_statement(struct kti_compiler *c, const struct kti_syntax *node)
{
	struct statement s = { .c = c, .at = start_of(node), .call = node };

	s.action.start = (uint32_t)(c->script->code.count - c->code_start);
	s.action.line = kti_d_line(c, s.at);
	if (aggregated_in(node)) {
		emit_aggregating(&s, node);
	} else if (!emit_action(&s)) {
		struct kti_operand value = kti_d_load(c, kti_d_expression(c, node));

		/* A value of any other type, such as stack(), is recorded as trace() would. */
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
	*KTI_PUSH(c->q.arena, &c->script->actions) = s.action;
	kti_d_blame(c, s.at);
}

uint32_t kti_d_clause(struct kti_compiler *c, const struct kti_d_clause *clause)
{
	const struct kti_syntax *predicate = clause->predicate;
	struct kti_script *script = c->script;
	size_t first = script->actions.count, skip = 0;

	c->code_start = script->code.count;
	c->steps = c->depth = 0;
	c->used_probe = c->records = c->speculates = c->cannot_speculate = false;
	if (predicate) {
		kti_d_negate(c, kti_d_expression(c, predicate));
		skip = kti_d_jump(c, KT_OP_JUMP_IF);
	}
	for (size_t i = 0; i < clause->statements.count && !kti_d_failed(c); i++)
		emit_statement(c, clause->statements.items[i]);
	/* With no statement, the default action records that the probe has fired. */
	if (c->speculates)
		kti_d_call(c, KT_CALL_SPECULATE, 0, 1, false);
	else if (c->records || script->actions.count == first)
		kti_d_call(c, KT_CALL_SUBMIT, 0, 0, false);
	if (predicate)
		kti_d_land(c, skip);
	kti_d_op(c, KT_OP_LEAVE, 0);
	*KTI_PUSH(c->q.arena, &script->clauses) = (struct kt_script_clause){
		(uint32_t)c->code_start, (uint32_t)(script->code.count - c->code_start),
		(uint32_t)first, (uint32_t)(script->actions.count - first)
	};
	return (uint32_t)script->clauses.count - 1;
}
