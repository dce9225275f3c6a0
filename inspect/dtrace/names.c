/* What a name stands for: a type, a variable, something built in, or one of the kernel's. */
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/debug/unwind/location.h"
#include "inspect/dtrace/compiler.h"

#define WORD 3 /* as a size: that of the kernel's pointers */
#define SIGNED(size) (size)
#define UNSIGNED(size) ((size) | KT_VALUE_UNSIGNED)

struct coded {
	const char *name;
	uint8_t type, fact;
};

static const struct coded typedefs[] = {
	{ "string", KT_VALUE_STRING, 0 },   { "int8_t", SIGNED(1), 0 },
	{ "int16_t", SIGNED(2), 0 },        { "int32_t", SIGNED(4), 0 },
	{ "int64_t", SIGNED(8), 0 },        { "intptr_t", SIGNED(WORD), 0 },
	{ "uint8_t", UNSIGNED(1), 0 },      { "uint16_t", UNSIGNED(2), 0 },
	{ "uint32_t", UNSIGNED(4), 0 },     { "uint64_t", UNSIGNED(8), 0 },
	{ "uintptr_t", UNSIGNED(WORD), 0 }, { "size_t", UNSIGNED(WORD), 0 },
	{ "ssize_t", SIGNED(WORD), 0 },     { "pid_t", SIGNED(4), 0 },
	{ "hrtime_t", SIGNED(8), 0 },       { "uint_t", UNSIGNED(4), 0 },
	{ "ulong_t", UNSIGNED(WORD), 0 },   { 0 },
};

static const struct coded facts[] = {
	{ "probeprov", KT_VALUE_STRING, KT_FACT_PROVIDER },
	{ "probemod", KT_VALUE_STRING, KT_FACT_MODULE },
	{ "probefunc", KT_VALUE_STRING, KT_FACT_FUNCTION },
	{ "probename", KT_VALUE_STRING, KT_FACT_NAME },
	{ "execname", KT_VALUE_STRING, KT_FACT_EXECNAME },
	{ "id", UNSIGNED(4), KT_FACT_ID },
	{ "epid", UNSIGNED(4), KT_FACT_ENABLING },
	{ "cpu", SIGNED(4), KT_FACT_CPU },
	{ "timestamp", UNSIGNED(8), KT_FACT_TIME },
	{ "walltimestamp", SIGNED(8), KT_FACT_WALL_TIME },
	{ "errno", SIGNED(4), KT_FACT_ERRNO },
	{ "curthread", UNSIGNED(8), KT_FACT_THREAD },
	{ "tid", SIGNED(4), KT_FACT_TID },
	{ "pid", SIGNED(4), KT_FACT_PID },
	{ 0 },
};

static const struct coded *find(const struct coded *table, const char *name)
{
	while (table->name && strcmp(table->name, name) != 0)
		table++;
	return table->name ? table : NULL;
}

static struct kti_type *type_of(struct kti_compiler *c, const struct coded *coded)
{
	size_t size = coded->type % KT_VALUE_UNSIGNED;

	if (coded->type == KT_VALUE_STRING)
		return kti_d_type(KT_VALUE_STRING);
	return kti_d_integer(c, size == WORD ? c->q.program->arch->word_size : size,
			     coded->type < KT_VALUE_UNSIGNED);
}

static int argument_number(const char *name)
{
	const char *digit = kti_after(name, "arg");

	return digit && *digit >= '0' && *digit <= '9' && !digit[1] ? *digit - '0' : -1;
}

static struct kti_type *pointer_to(struct kti_compiler *c, struct kti_type *type)
{
	return kti_type_pointer(c->q.arena, type, c->q.program->arch->word_size);
}

struct kti_type *kti_d_type_named(struct kti_compiler *c, const char *name)
{
	const struct kti_d_variable *variable = kti_d_variable(c, KTI_D_GLOBAL, name);
	const struct coded *own = find(typedefs, name);

	if (own)
		return type_of(c, own);
	if (find(facts, name) || argument_number(name) >= 0 || !strcmp(name, "args") ||
	    variable->type || variable->is_mentioned)
		return NULL;
	return kti_parse_typedef(&c->parser, name);
}

/* ---- Variables */

struct kti_d_variable *kti_d_variable(struct kti_compiler *c, enum kti_d_scope scope,
				      const char *name)
{
	static const char *const prefixes[] = { "", "self->", "this->", "@" };
	struct kti_d_variable *variable = kti_map_get(&c->names, name, scope);

	if (!variable) {
		variable = KTI_NEW(c->q.arena, struct kti_d_variable);
		variable->name = kti_arena_format(c->q.arena, "%s%s", prefixes[scope], name);
		variable->scope = scope;
		kti_map_add(&c->names, name, scope, variable);
	}
	return variable;
}

/* An integer that nobody declared grows to hold all that it is given: `x = 0` must not make a later
 * `x = timestamp` lose its upper half. */
static bool agree(struct kti_compiler *c, struct kti_type **has, struct kti_type *given,
		  bool is_fixed)
{
	if (!kti_d_is_scalar(*has) || !kti_d_is_scalar(given))
		return *has == given;
	if (!is_fixed && kti_type_strip(given)->size > kti_type_strip(*has)->size) {
		*has = given;
		c->has_changed = true;
	}
	return true;
}

/* Whether two pointers lead to different types. If one variable could hold both, `->` would quietly
 * use the members of the wrong structure. */
static bool points_elsewhere(struct kti_compiler *c, struct kti_type *has, struct kti_type *given)
{
	has = kti_type_strip(has);
	given = kti_type_strip(given);
	if (has->kind != KTI_POINTER || given->kind != KTI_POINTER)
		return false;
	has = kti_type_strip(has->target);
	given = kti_type_strip(given->target);
	if (has->kind == KTI_VOID || given->kind == KTI_VOID)
		return false;
	if (kti_d_is_scalar(has) && kti_d_is_scalar(given))
		return has->size != given->size;
	return strcmp(kti_d_type_name(c, has), kti_d_type_name(c, given)) != 0;
}

static void place(struct kti_compiler *c, struct kti_d_variable *variable, const char *at)
{
	struct kti_script *script = c->script;
	bool is_local = variable->scope == KTI_D_CLAUSE,
	     is_string = kti_d_is_string(variable->type);

	variable->is_map =
		!is_local && (variable->scope != KTI_D_GLOBAL || variable->key_count || is_string);
	if (variable->is_map) {
		variable->index = (unsigned)script->maps.count;
		KTI_PUSH(c->q.arena, &script->maps)->kind =
			is_string ? KT_MAP_STRINGS : KT_MAP_NUMBERS;
	} else {
		variable->index = is_local ? script->header.locals++ : script->header.globals++;
	}
	if (is_local && variable->key_count)
		kti_d_fail(c, at, "%s cannot be an associative array", variable->name);
}

static void describe_keys(struct kti_compiler *c, const struct kti_d_variable *variable)
{
	struct kt_script_map *map = &c->script->maps.items[variable->index];
	unsigned first = variable->scope == KTI_D_THREAD;
	uint8_t types[KT_PROBE_MAX_KEYS];

	map->keys = first + (uint32_t)variable->key_count;
	for (size_t i = 0; i < variable->key_count; i++) {
		types[i] = kti_d_type_code(variable->keys[i]);
		map->blob_keys |= (uint32_t)(types[i] >= KT_VALUE_STRING) << (first + i);
	}
	map->name = kti_d_text_blob(c, variable->name);
	map->types = kti_d_blob(c, types, variable->key_count);
}

void kti_d_define(struct kti_compiler *c, struct kti_d_variable *variable, struct kti_type *type,
		  const struct kti_d_keys *keys, const char *at)
{
	if (!kti_d_is_scalar(type) && !kti_d_is_string(type))
		kti_d_fail(c, at, "a variable cannot be of type %s", kti_d_type_name(c, type));
	if (keys->count + (variable->scope == KTI_D_THREAD) > KT_PROBE_MAX_KEYS)
		kti_d_fail(c, at, "%s has too many keys", variable->name);
	if (kti_d_failed(c))
		return;
	if (!variable->type) {
		variable->type = type;
		variable->key_count = keys->count;
		memcpy(variable->keys, keys->types, sizeof(variable->keys));
		c->has_changed = true;
		place(c, variable, at);
	}
	if (points_elsewhere(c, variable->type, type) ||
	    !agree(c, &variable->type, type, variable->is_declared))
		kti_d_fail(c, at, "%s is of type %s, and this is of type %s", variable->name,
			   kti_d_type_name(c, variable->type), kti_d_type_name(c, type));
	if (keys->count != variable->key_count)
		kti_d_fail(c, at, "%s has %zu keys elsewhere, and %zu here", variable->name,
			   variable->key_count, keys->count);
	for (size_t i = 0; i < keys->count && !kti_d_failed(c); i++)
		if (!agree(c, &variable->keys[i], keys->types[i], variable->is_declared))
			kti_d_fail(c, at, "key %zu of %s is of type %s elsewhere, and %s here",
				   i + 1, variable->name, kti_d_type_name(c, variable->keys[i]),
				   kti_d_type_name(c, keys->types[i]));
	if (variable->is_map)
		describe_keys(c, variable);
	if (c->script->maps.count > KT_PROBE_MAX_MAPS ||
	    c->script->header.locals > KT_PROBE_MAX_LOCALS ||
	    c->script->header.globals > KT_PROBE_MAX_GLOBALS)
		kti_d_fail(c, at, "the script has too many variables");
}

static size_t words_of_keys(struct kti_operand operand)
{
	return operand.keys.count + (operand.variable->scope == KTI_D_THREAD);
}

static struct kti_operand get_or_set(struct kti_compiler *c, struct kti_operand operand,
				     bool stores)
{
	const struct kti_d_variable *variable = operand.variable;
	enum kt_probe_call get = variable->is_map                  ? KT_CALL_LOOK_UP
				 : variable->scope == KTI_D_CLAUSE ? KT_CALL_LOCAL
								   : KT_CALL_GLOBAL;

	kti_d_call(c, get + stores, variable->index, words_of_keys(operand) + stores, true);
	return kti_d_value(variable->type ? variable->type : kti_d_integer(c, 8, true), operand.at);
}

struct kti_operand kti_d_fetch(struct kti_compiler *c, struct kti_operand operand, bool keeps_keys)
{
	struct kti_d_variable *variable = operand.variable;

	if (variable->type || keeps_keys)
		kti_d_define(c, variable,
			     variable->type ? variable->type : kti_d_integer(c, 8, true),
			     &operand.keys, operand.at);
	else
		kti_d_fail(c, operand.at, "%s has not been declared or assigned%s", variable->name,
			   kti_program_symbol(c->q.program, variable->name)
				   ? "; the kernel's variables begin with a backquote"
				   : "");
	for (size_t i = 0; keeps_keys && i < words_of_keys(operand); i++)
		kti_d_op_with(c, KT_OP_PICK, 1, words_of_keys(operand) - 1, 1);
	return get_or_set(c, operand, false);
}

struct kti_operand kti_d_store(struct kti_compiler *c, struct kti_operand operand,
			       struct kti_operand value)
{
	struct kti_type *type = operand.variable->type;

	value = !type                   ? kti_d_settle(c, value)
		: kti_d_is_string(type) ? kti_d_string(c, value, false)
					: kti_d_load(c, value);
	kti_d_define(c, operand.variable, value.type, &operand.keys, operand.at);
	if (!kti_d_failed(c))
		kti_d_convert(c, value, operand.variable->type);
	return get_or_set(c, operand, true);
}

static struct kti_operand use_variable(struct kti_d_variable *variable, const char *at)
{
	return (struct kti_operand){
		.type = &kti_void, .place = KTI_D_VARIABLE, .at = at, .variable = variable
	};
}

struct kti_operand kti_d_local(struct kti_compiler *c, const struct kti_syntax *arrow)
{
	bool is_thread = !strcmp(arrow->a->text, "self");

	if (is_thread)
		kti_d_call(c, KT_CALL_FACT, KT_FACT_SELF, 0, true);
	return use_variable(kti_d_variable(c, is_thread ? KTI_D_THREAD : KTI_D_CLAUSE, arrow->text),
			    arrow->a->at);
}

/* ---- The kernel's functions and variables */

static struct kti_type *function_type(struct kti_compiler *c, const char *at)
{
	const struct kti_probe *probe = c->probe;
	struct kti_program *program = c->q.program;
	struct kti_type *type = NULL;

	/* The compiler may have dropped or split the arguments of a copy such as f.isra.0. */
	if (program->types && !strchr(probe->symbol->name, '.'))
		kti_check(&c->q, program->types->type_of(program->types, probe->symbol, &type));
	if (type)
		kti_check(&c->q, kti_type_resolve(&type));
	if (!type || type->kind != KTI_FUNCTION)
		kti_d_fail(c, at,
			   "the types of the arguments of %s are not known; use arg0 and so on",
			   probe->symbol->name);
	return kti_d_failed(c) ? NULL : type;
}

static bool is_one_word(struct kti_compiler *c, struct kti_type *type)
{
	return kti_type_strip(type)->size <= c->q.program->arch->word_size;
}

/* Where the ABI has all arguments on the stack, a compiler may still give a static function some in
 * registers. The kernel would then read other words for them. */
static bool has_own_convention(struct kti_compiler *c)
{
	struct kti_module *kernel = &c->q.program->kernel;
	kti_scopes scopes = { 0 };

	if (!c->q.program->arch->has_stack_arguments || !c->probe || !c->probe->symbol ||
	    c->probe->is_return)
		return false;
	kti_program_need_dwarf(c->q.program);
	if (kernel->dwarf)
		kti_check(&c->q,
			  kti_dwarf_scopes(kernel->dwarf, c->probe->symbol->address - kernel->bias,
					   &scopes));
	if (!scopes.count)
		return false;
	KTI_EACH(variable, &scopes.items->variables)
		if (variable->is_argument && kti_is_register(variable->location, &(uint64_t){ 0 }))
			return true;
	return false;
}

static void push_argument(struct kti_compiler *c, unsigned number, const char *at)
{
	c->used_probe |= c->q.program->arch->has_stack_arguments;
	if (has_own_convention(c))
		kti_d_fail(c, at, "%s takes its arguments in registers, so they cannot be found",
			   c->probe->symbol->name);
	kti_d_call(c, KT_CALL_ARGUMENT, number, 0, true);
}

static struct kti_type *argument_type(struct kti_compiler *c, size_t number, const char *at)
{
	const uint64_t word = c->q.program->arch->word_size;
	struct kti_type *function = function_type(c, at);
	const char *name = c->probe->symbol->name;

	if (!function || (c->probe->is_return && !number))
		return kti_d_integer(c, 4, true);
	if (c->probe->is_return) {
		if (number > 1 || !kti_d_is_scalar(function->target))
			kti_d_fail(c, at, "the return from %s has no args[%zu]", name, number);
		else if (!is_one_word(c, function->target))
			kti_d_fail(c, at, "the result of %s is wider than a register", name);
		return function->target;
	}
	if (number >= function->members.count) {
		kti_d_fail(c, at, "%s has no args[%zu]", name, number);
		return function;
	}

	/* A structure that is returned in memory takes a hidden argument. */
	bool is_in_place = !kti_type_is_record(function->target) ||
			   (word == 8 && kti_type_strip(function->target)->size <= 2 * word);

	for (size_t i = 0; i <= number; i++) {
		struct kti_type *type = function->members.items[i].type;

		is_in_place &= kti_d_is_scalar(type);
		if (is_in_place && !is_one_word(c, type))
			kti_d_fail(
				c, at,
				"%s passes an integer that is wider than a register, so args[%zu] cannot be found",
				name, number);
	}
	if (!is_in_place)
		kti_d_fail(c, at, "%s passes a structure or a float, so args[%zu] cannot be found",
			   name, number);
	return function->members.items[number].type;
}

struct kti_operand kti_d_typed_argument(struct kti_compiler *c, unsigned number, const char *at)
{
	struct kti_type *type = kti_d_integer(c, 8, true);

	c->used_probe = true;
	if (c->probe && c->probe->symbol && !kti_d_failed(c))
		type = argument_type(c, number, at);
	push_argument(c, number, at);
	/* Only a narrow argument's own bits mean anything, even a bool's. */
	if (kti_type_strip(type)->kind == KTI_BOOL)
		kti_d_narrow(c, kti_d_integer(c, 1, false));
	return kti_d_convert(c, kti_d_value(kti_d_integer(c, 8, true), at), type);
}

static void add_percpu_offset(struct kti_compiler *c)
{
	struct kti_program *program = c->q.program;
	uint8_t table[KT_BLOB_MAX], *end = table;
	uint64_t offset;

	for (unsigned cpu = 0; end + sizeof(offset) <= table + sizeof(table) &&
			       kti_succeeded(program->ops->percpu_offset(program, cpu, &offset));
	     cpu++)
		end = kti_encode(end, offset, sizeof(offset), program->arch->big_endian);
	kti_d_push(c, kti_d_blob(c, table, (size_t)(end - table)));
	kti_d_call(c, KT_CALL_FACT, KT_FACT_CPU, 0, true);
	kti_d_call(c, KT_CALL_ELEMENT, 1, 2, true);
	kti_d_op(c, KT_OP_ADD, -1);
}

struct kti_operand kti_d_external(struct kti_compiler *c, const struct kti_syntax *external)
{
	struct kti_program *program = c->q.program;
	const char *name = external->text, *at = external->at;
	struct kti_place found = { 0 };

	kti_check(&c->q, kti_program_find(program, name, &found));
	if (found.namesakes && !found.symbol->is_global)
		kti_d_fail(c, at, "the kernel has several symbols named %s; cast an address", name);
	if (kti_d_failed(c))
		return kti_d_value(kti_d_integer(c, 8, true), at);

	struct kti_object object = kti_object_of_symbol(&c->q, found);

	kti_d_push(c, object.address);
	if (kti_span_has(program->kernel.percpu, object.address))
		add_percpu_offset(c);
	return (struct kti_operand){ .type = object.type, .place = KTI_D_MEMORY, .at = at };
}

/* ---- Built-in variables */

static struct kti_operand use_fact(struct kti_compiler *c, const struct coded *fact, const char *at)
{
	struct kti_type *thread = NULL;

	kti_d_call(c, KT_CALL_FACT, fact->fact, 0, true);
	if (fact->fact == KT_FACT_THREAD && c->catalog->thread_tag &&
	    kti_succeeded(
		    kti_program_type(c->q.program, KTI_STRUCT, c->catalog->thread_tag, &thread)))
		return kti_d_value(pointer_to(c, thread), at);
	return kti_d_value(type_of(c, fact), at);
}

static struct kti_operand use_stack(struct kti_compiler *c, bool is_user, bool wants_depth,
				    const char *at)
{
	/* A function's probes have stacks that begin with its caller, and others with themselves.
	 */
	unsigned frame = is_user || !c->probe || c->probe->kind != KT_PROBE_FUNCTION;

	c->used_probe |= !is_user && !wants_depth;
	kti_d_push(c, wants_depth ? KT_PROBE_MAX_FRAMES : frame + 1);
	kti_d_call(c, KT_CALL_STACK, is_user, 1, true);
	kti_d_push(c, wants_depth ? KT_BLOB_MAX : frame);
	if (!wants_depth) {
		kti_d_call(c, KT_CALL_ELEMENT, 1, 2, true);
		return kti_d_value(kti_d_integer(c, 8, false), at);
	}
	kti_d_op(c, KT_OP_AND, -1);
	kti_d_push(c, sizeof(uint64_t));
	kti_d_op(c, KT_OP_DIVIDE, -1);
	return kti_d_value(kti_d_integer(c, 4, false), at);
}

struct kti_operand kti_d_named(struct kti_compiler *c, const struct kti_syntax *node,
			       bool is_target)
{
	const char *name = node->text, *at = node->at;
	struct kti_d_variable *variable = kti_d_variable(c, KTI_D_GLOBAL, name);

	if (!strcmp(name, "self") || !strcmp(name, "this") || !strcmp(name, "args"))
		kti_d_fail(c, at, "syntax error: expected \"%s\" after %s",
			   *name == 'a' ? "[" : "->", name);
	if (find(facts, name))
		return use_fact(c, find(facts, name), at);
	if (argument_number(name) >= 0) {
		push_argument(c, (unsigned)argument_number(name), at);
		return kti_d_value(kti_d_integer(c, 8, true), at);
	}
	if (!strcmp(name, "caller") || !strcmp(name, "ucaller") || !strcmp(name, "stackdepth"))
		return use_stack(c, *name == 'u', *name == 's', at);
	if (!strcmp(name, "NULL"))
		return kti_d_constant(c, kti_d_integer(c, 4, true), 0, at);
	if (variable->type || is_target || kti_d_failed(c))
		return use_variable(variable, at);

	uint64_t value = kti_constant(&c->q, name);

	if (!kti_worked(&c->q))
		return use_variable(variable, at);
	return kti_d_constant(c, kti_d_integer(c, (int64_t)value == (int32_t)value ? 4 : 8, true),
			      value, at);
}
