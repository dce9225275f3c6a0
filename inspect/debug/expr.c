/* A recursive-descent parser that evaluates as it goes. */
#include "inspect/debug/expr.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/debug/parser.h"

#define MAX_DEPTH 200

struct state {
	struct kti_parser parser;
	unsigned depth;
	unsigned cpu;
	bool used_cpu;
	bool no_cpu;    /* a per-CPU name stands for its symbol's own address */
	bool is_listed; /* another expression may follow */
};

#define EVAL (&state->parser.eval)
#define ERR (&state->parser.eval.err)

static struct kti_object expression(struct state *state);
static struct kti_object unary(struct state *state);

/* NOLINTBEGIN(misc-no-recursion): bounded by MAX_DEPTH */

static bool accept(struct state *state, const char *token)
{
	return kti_parser_accept(&state->parser, token);
}

static struct kti_object size_value(struct state *state, uint64_t size)
{
	return kti_op_integer(EVAL, size, EVAL->program->arch->word_size, false);
}

static struct kti_object of_type(struct state *state, struct kti_type *type)
{
	return kti_object_at(EVAL->program, type ? type : &kti_void, 0);
}

static struct kti_object dry_if(struct state *state, bool dry,
				struct kti_object (*parse)(struct state *))
{
	bool was_dry = EVAL->dry;

	EVAL->dry |= dry;

	struct kti_object result = parse(state);

	EVAL->dry = was_dry;
	return result;
}

static bool enumerator(struct state *state, const char *name, struct kti_object *result)
{
	struct kti_type_source *types = EVAL->program->types;
	struct kti_type *type = NULL;

	if (!types || !types->enum_of || (*ERR = types->enum_of(types, name, &type)) || !type ||
	    (*ERR = kti_type_resolve(&type)))
		return false;
	KTI_EACH(entry, &type->enumerators)
		if (!strcmp(entry->name, name))
			*result = kti_object_value(EVAL->program, type, entry->value);
	return result->is_value;
}

struct nearest {
	const char *wanted, *name;
	size_t distance;
};

static void find_nearest(struct kti_type *type, unsigned depth, struct nearest *nearest)
{
	type = kti_type_strip(type);
	if (type->kind == KTI_POINTER && !depth)
		type = type->target;
	if (depth > KTI_MAX_TYPE_DEPTH || !kti_succeeded(kti_type_resolve(&type)) ||
	    !kti_type_is_record(type))
		return;
	KTI_EACH(member, &type->members) {
		if (!member->name) {
			find_nearest(member->type, depth + 1, nearest);
			continue;
		}

		/* Kernels rename a member by putting underscores before it. */
		size_t distance = kti_edit_distance(nearest->wanted + strspn(nearest->wanted, "_"),
						    member->name + strspn(member->name, "_"));

		if (distance < nearest->distance)
			*nearest = (struct nearest){ nearest->wanted, member->name, distance };
	}
}

static struct kti_error *no_member(struct state *state, const char *name, struct kti_error *more)
{
	struct nearest nearest = { name, NULL, SIZE_MAX };
	const char *type = kti_type_declare(EVAL->arena, EVAL->scope->type, "");

	find_nearest(EVAL->scope->type, 0, &nearest);
	return nearest.name ? kti_error_wrap(more, "%s has no member %s (the nearest is %s)", type,
					     name, nearest.name)
			    : kti_error_wrap(more, "%s has no member %s", type, name);
}

/* With `is_bare` the name stands where a member could, and may be a mistake for one. */
static struct kti_object variable(struct state *state, const char *name, bool is_bare)
{
	struct kti_program *program = EVAL->program;
	struct kti_object object = of_type(state, NULL);
	struct kti_place place;
	struct kti_error *missing = kti_program_find(program, name, &place);

	if (missing) {
		if (is_bare)
			missing = no_member(state, name, missing);
		if (enumerator(state, name, &object))
			kti_error_free(missing);
		else
			kti_fail(ERR, missing);
		return object;
	}
	if (is_bare && !place.symbol->is_global) {
		kti_fail(ERR, no_member(state, name,
					kti_error(KTI_ENOTFOUND,
						  "for some file's static of that name, write ::%s",
						  name)));
		return object;
	}
	if (place.namesakes && !EVAL->dry)
		kti_report_note(program->report,
				"%zu symbols are called %s, and this is the one at 0x%" PRIx64
				"; `sym %s` lists them",
				place.namesakes + 1, name, place.symbol->address, name);
	object = kti_object_of_symbol(program, place, ERR);
	if (!kti_span_has(place.module->percpu, object.address) ||
	    place.symbol->kind != KTI_SYMBOL_OBJECT || state->no_cpu)
		return object;
	state->used_cpu = true;
	return EVAL->dry ? object : kti_per_cpu(object, state->cpu, ERR);
}

static struct kti_object named(struct state *state, const char *name)
{
	if (!kti_parser_in_scope(&state->parser, name))
		return variable(state, name, EVAL->scope && !strchr(name, ':'));

	struct kti_object scope = *EVAL->scope;
	enum kti_kind kind = kti_type_strip(scope.type)->kind;

	if (strcmp(name, "this") != 0)
		return kti_member(kind == KTI_POINTER ? kti_op_index(EVAL, scope, 0) : scope, name,
				  ERR);
	return kti_type_is_record(scope.type) || kind == KTI_VOID ? kti_op_address(EVAL, scope)
								  : scope;
}

static bool begins_another(struct state *state)
{
	if (!state->is_listed || kti_parser_at_end(&state->parser))
		return false;

	const char *at = state->parser.at;

	return isspace((unsigned char)at[-1]) &&
	       (*at == '(' || (!state->depth && strchr("&*+-~", *at) && !strchr(" \t&", at[1])));
}

static unsigned cpu_argument(struct state *state)
{
	kti_parser_expect(&state->parser, ",");

	uint64_t cpu = kti_op_load(EVAL, expression(state)).value;

	if (cpu > INT32_MAX)
		kti_fail(ERR, kti_error(KTI_ENOTFOUND, "there is no CPU %" PRId64, (int64_t)cpu));
	return (unsigned)cpu;
}

/* The CPU comes second, so the first argument is skipped and then parsed again. */
static struct kti_object per_cpu(struct state *state)
{
	const struct state outer = *state;
	struct kti_object result = dry_if(state, true, expression);
	unsigned cpu = cpu_argument(state);
	const char *end = state->parser.at;

	if (!EVAL->dry && !*ERR) {
		state->parser.at = outer.parser.at;
		state->cpu = cpu;
		state->used_cpu = state->no_cpu = false;
		result = expression(state);
		if (!state->used_cpu)
			kti_fail(
				ERR,
				kti_error(
					KTI_EFAILED,
					"per_cpu needs a per-CPU variable; for a per-CPU pointer use per_cpu_ptr"));
	}
	state->parser.at = end;
	state->cpu = outer.cpu;
	state->used_cpu = outer.used_cpu;
	state->no_cpu = outer.no_cpu;
	return result;
}

static struct kti_object per_cpu_ptr(struct state *state)
{
	bool no_cpu = state->no_cpu;

	state->no_cpu = true;

	struct kti_object target = kti_op_index(EVAL, expression(state), 0);

	state->no_cpu = no_cpu;

	unsigned cpu = cpu_argument(state);

	return kti_op_address(EVAL, EVAL->dry ? target : kti_per_cpu(target, cpu, ERR));
}

static struct kti_object member(struct state *state, struct kti_object object)
{
	const char *name = kti_parser_name(&state->parser);
	enum kti_kind kind = kti_type_strip(object.type)->kind;

	if (!name)
		kti_parser_expected(&state->parser, "a member's name");
	if (kind == KTI_POINTER || kind == KTI_ARRAY)
		object = kti_op_index(EVAL, object, 0);
	return kti_member(object, name ? name : "", ERR);
}

/* As in gdb, . and -> each do the other's job too. */
static struct kti_object postfixes(struct state *state, struct kti_object object)
{
	for (;;) {
		if (accept(state, ".") || accept(state, "->")) {
			object = member(state, object);
		} else if (accept(state, "[")) {
			const struct kti_type *array = kti_type_strip(object.type);
			uint64_t index = kti_op_load(EVAL, expression(state)).value;

			if (array->kind == KTI_ARRAY && array->length > 1 &&
			    index >= array->length && !EVAL->dry)
				kti_report_note(EVAL->program->report,
						"index %" PRId64 " is outside an array of %" PRIu64,
						(int64_t)index, array->length);
			object = kti_op_index(EVAL, object, index);
			kti_parser_expect(&state->parser, "]");
		} else {
			return object;
		}
	}
}

/* The arguments "TYPE, MEMBER" */
static uint64_t member_offset(struct state *state, struct kti_object *record)
{
	struct kti_type *type = kti_parser_type(&state->parser);

	if (!type)
		kti_parser_expected(&state->parser, "a type");
	*record = of_type(state, type);
	kti_parser_expect(&state->parser, ",");
	return kti_op_address(EVAL, postfixes(state, member(state, *record))).value;
}

static struct kti_object offset_of(struct state *state)
{
	struct kti_object record;

	return size_value(state, member_offset(state, &record));
}

static struct kti_object container_of(struct state *state)
{
	uint64_t address = kti_op_load(EVAL, expression(state)).value;
	struct kti_object record;

	kti_parser_expect(&state->parser, ",");

	uint64_t offset = member_offset(state, &record);

	record.address = address - offset;
	return kti_op_address(EVAL, record);
}

static struct kti_object call(struct state *state, const char *name)
{
	static const struct {
		const char *name;
		struct kti_object (*evaluate)(struct state *state);
	} macros[] = {
		{ "per_cpu", per_cpu },
		{ "per_cpu_ptr", per_cpu_ptr },
		{ "offsetof", offset_of },
		{ "container_of", container_of },
	};

	for (size_t i = 0; i < KTI_COUNT(macros); i++)
		if (!strcmp(name, macros[i].name))
			return macros[i].evaluate(state);
	kti_fail(
		ERR,
		kti_error(
			KTI_EFAILED,
			"cannot call %s: there are only per_cpu, per_cpu_ptr, offsetof and container_of",
			name));
	return of_type(state, NULL);
}

static struct kti_object closed(struct state *state, struct kti_object object)
{
	kti_parser_expect(&state->parser, ")");
	return object;
}

/* A name, or a::b::c with no spaces: `a ::b` is two expressions. */
static const char *scoped_name(struct state *state)
{
	const char *name = kti_parser_name(&state->parser),
		   *start = name ? state->parser.at - strlen(name) : NULL;

	while (name && kti_after(state->parser.at, "::") && kti_is_name_char(state->parser.at[2])) {
		state->parser.at += 2;
		name = kti_parser_name(&state->parser);
	}
	return name ? kti_arena_text(EVAL->arena, start, (size_t)(state->parser.at - start)) : NULL;
}

static struct kti_object primary(struct state *state)
{
	struct kti_object object = of_type(state, NULL);
	const char *name;

	if (accept(state, "("))
		return closed(state, expression(state));
	if (accept(state, "::")) {
		if ((name = scoped_name(state)))
			return variable(state, name, false);
		kti_parser_expected(&state->parser, "a variable's name");
	}
	if ((name = scoped_name(state)))
		return !begins_another(state) && accept(state, "(")
			       ? closed(state, call(state, name))
			       : named(state, name);
	if (!kti_parser_constant(&state->parser, &object))
		kti_parser_expected(&state->parser, "a name or a number");
	return object;
}

static struct kti_type *type_in_parentheses(struct state *state)
{
	const char *start = state->parser.at;
	struct kti_type *type = accept(state, "(") ? kti_parser_type(&state->parser) : NULL;

	if (type)
		kti_parser_expect(&state->parser, ")");
	else
		state->parser.at = start;
	return type;
}

static struct kti_object prefixed(struct state *state)
{
	struct kti_type *type;

	for (const char *op = "+-~!"; *op; op++)
		if (accept(state, (char[]){ *op, '\0' }))
			return kti_op_unary(EVAL, *op, unary(state));
	if (accept(state, "*"))
		return kti_op_index(EVAL, unary(state), 0);
	if (accept(state, "&"))
		return kti_op_address(EVAL, unary(state));
	if (accept(state, "sizeof")) {
		bool used_cpu = state->used_cpu;
		struct kti_object operand = (type = type_in_parentheses(state))
						    ? of_type(state, type)
						    : dry_if(state, true, unary);

		state->used_cpu = used_cpu;
		return size_value(state, kti_sizeof(operand, ERR));
	}
	if ((type = type_in_parentheses(state)))
		return kti_op_cast(EVAL, type, unary(state));
	return postfixes(state, primary(state));
}

static struct kti_object unary(struct state *state)
{
	if (++state->depth > MAX_DEPTH)
		kti_fail(ERR,
			 kti_error(KTI_EUSAGE, "the expression nests over %d deep", MAX_DEPTH));

	struct kti_object result = prefixed(state);

	state->depth--;
	return result;
}

static const struct binary {
	char text[3];
	unsigned precedence;
} binaries[] = {
	{ "||", 1 }, { "&&", 2 }, { "|", 3 },  { "^", 4 },  { "&", 5 },  { "==", 6 }, { "!=", 6 },
	{ "<", 7 },  { ">", 7 },  { "<=", 7 }, { ">=", 7 }, { "<<", 8 }, { ">>", 8 }, { "+", 9 },
	{ "-", 9 },  { "*", 10 }, { "/", 10 }, { "%", 10 }, { "~", 6 },
};

static const struct binary *accept_binary(struct state *state, unsigned least)
{
	if (*ERR || begins_another(state))
		return NULL;
	for (size_t i = 0; i < KTI_COUNT(binaries); i++)
		if (binaries[i].precedence >= least && accept(state, binaries[i].text))
			return &binaries[i];
	return NULL;
}

static struct kti_object binary(struct state *state, unsigned least)
{
	struct kti_object left = unary(state);

	for (const struct binary *op; (op = accept_binary(state, least));) {
		if (op->precedence > 2) {
			left = kti_op_binary(EVAL, op->text, left,
					     binary(state, op->precedence + 1));
			continue;
		}

		/* && and || read nothing on their right once the left has decided. */
		bool was_dry = EVAL->dry, truth = kti_op_load(EVAL, left).value;
		bool decided = truth == (*op->text == '|');

		EVAL->dry |= decided;

		bool right = kti_op_load(EVAL, binary(state, op->precedence + 1)).value;

		EVAL->dry = was_dry;
		left = kti_op_integer(EVAL, decided ? truth : right, 4, true);
	}
	return left;
}

static struct kti_object expression(struct state *state)
{
	return binary(state, 1);
}

/* NOLINTEND(misc-no-recursion) */

static struct kti_error *evaluate(struct kti_expr *expr, const char **text, bool is_listed,
				  struct kti_object *result)
{
	struct state state = {
		.parser = { { expr->program, expr->arena, NULL, expr->only_type, expr->scope },
			    *text },
		.cpu = expr->cpu,
		.is_listed = is_listed,
	};
	struct kti_type *type =
		expr->only_type && !is_listed ? kti_parser_type(&state.parser) : NULL;

	*result = type ? of_type(&state, type) : expression(&state);
	if (result->text)
		kti_op_load(&state.parser.eval, *result);
	if (is_listed)
		accept(&state, ",");
	if (!kti_parser_at_end(&state.parser) && !is_listed)
		kti_parser_expected(&state.parser, "an operator");
	*text = state.parser.at;
	expr->used_cpu = state.used_cpu;
	return state.parser.eval.err;
}

struct kti_error *kti_expr_evaluate(struct kti_expr *expr, const char *text,
				    struct kti_object *result)
{
	return evaluate(expr, &text, false, result);
}

struct kti_error *kti_expr_take(struct kti_expr *expr, const char **text, struct kti_object *result)
{
	return evaluate(expr, text, true, result);
}

struct kti_error *kti_expr_address(struct kti_expr *expr, const char *text, uint64_t *address)
{
	size_t len = strlen(text), name_len = 0;
	struct kti_error *err = NULL;
	struct kti_object object;

	if (len >= 8 && len <= 16 && strspn(text, "0123456789abcdefABCDEF") == len &&
	    (len == 16 || strspn(text, "0123456789") < len)) {
		*address = strtoull(text, NULL, 16);
		return NULL;
	}
	KTI_TRY(kti_expr_evaluate(expr, text, &object));
	while (kti_is_name_char(text[name_len]))
		name_len++;
	if (object.is_value || kti_type_strip(object.type)->kind == KTI_POINTER ||
	    (kti_type_is_integer(object.type) && name_len < len))
		object.address = kti_read(object, "", &err);
	*address = object.address;
	return err;
}
