/* The functions, macros and variables that print formats name. */
#include "inspect/base/text.h"
#include "inspect/kernel/linux/ftrace/node.h"

typedef const struct kti_node *call_fn(struct kti_evaluator *eval,
				       const struct kti_node *const *arguments);

static struct kti_node *new_string(struct kti_evaluator *eval, enum kti_op op,
				   const struct kti_node *const *operands)
{
	return kti_node_new(eval, op,
			    kti_type_pointer(eval->arena, kti_node_integer_type(1, false), 8),
			    operands[0], operands[1], operands[2]);
}

static const struct kti_node *of_field(struct kti_evaluator *eval, enum kti_op op,
				       const struct kti_ftrace_field *field)
{
	struct kti_node *node =
		op == KTI_OP_DATA_LEN
			? kti_node_new(eval, op, kti_node_integer_type(4, false), NULL, NULL, NULL)
			: new_string(eval, op, (const struct kti_node *[KTI_OPERANDS]){ 0 });

	node->field = field;
	return node;
}

/* __get_str(name) and its kind. The field's shape says if it is one of the "rel" ones. */
static const struct kti_node *parse_getter(struct kti_compiler *compiler, const char *what)
{
	struct kti_evaluator *eval = &compiler->parser.eval;
	const struct kti_ftrace_field *field = kti_compile_field(compiler);
	const struct kti_node *parts[KTI_OPERANDS] = { of_field(eval, KTI_OP_DATA, field),
						       of_field(eval, KTI_OP_DATA_LEN, field) };

	if (!strcmp(what, "array")) {
		kti_parser_expect(&compiler->parser, ",");
		parts[2] = kti_compile(compiler);
		parts[1] = kti_node_binary(eval, KTI_OP_DIVIDE, parts[1], parts[2]);
	}
	kti_parser_expect(&compiler->parser, ")");
	if (!strcmp(what, "str") || !strcmp(what, "dynamic_array") || !strcmp(what, "sockaddr"))
		return parts[0];
	if (!strcmp(what, "dynamic_array_len"))
		return parts[1];
	if (!strcmp(what, "bitmask") || !strcmp(what, "cpumask") || parts[2])
		return new_string(eval, parts[2] ? KTI_OP_ARRAY : KTI_OP_BITMASK, parts);
	return !strcmp(what, "quoted") ? of_field(eval, KTI_OP_QUOTED, field)
				       : kti_node_unknown(eval, "calls __get_", what);
}

static const char *text_of(const struct kti_node *node)
{
	return node->op == KTI_OP_CONSTANT && !node->constant.number
		       ? (const char *)node->constant.start
		       : NULL;
}

/* One { number, "name" }. False at the one that ends the table. */
static bool parse_entry(struct kti_compiler *compiler, struct kti_node *table)
{
	struct kti_parser *parser = &compiler->parser;

	if (kti_parser_accept(parser, "}"))
		return false;

	const struct kti_node *number = kti_compile(compiler);

	kti_parser_expect(parser, ",");

	const struct kti_node *name = kti_compile(compiler);
	bool is_known = number->op == KTI_OP_CONSTANT && text_of(name);

	kti_parser_accept(parser, ",");
	kti_parser_expect(parser, "}");
	if (name->op == KTI_OP_CONSTANT && !name->constant.start)
		return false;
	if (!is_known && !table->operands[2])
		table->operands[2] =
			number->op == KTI_OP_UNKNOWN
				? number
				: kti_node_unknown(&parser->eval,
						   "has a table that is not constant", "");
	*KTI_PUSH(parser->eval.arena, &table->names) =
		(struct kti_named_number){ number->constant.number,
					   is_known ? text_of(name) : NULL };
	return true;
}

static const struct kti_node *parse_table(struct kti_compiler *compiler, enum kti_op op)
{
	struct kti_parser *parser = &compiler->parser;
	const struct kti_node *operands[KTI_OPERANDS] = { kti_compile(compiler) };

	if (op == KTI_OP_FLAGS) {
		kti_parser_expect(parser, ",");
		if (!text_of(operands[1] = kti_compile(compiler)))
			kti_parser_expected(parser, "a separator");
	}

	struct kti_node *node = new_string(&parser->eval, op, operands), beyond = { 0 };

	for (struct kti_node *table = node;
	     kti_parser_accept(parser, ",") && kti_parser_accept(parser, "{");)
		table = parse_entry(compiler, table) ? table : &beyond;
	kti_parser_expect(parser, ")");
	return node;
}

static const struct kti_node *first(struct kti_evaluator *eval,
				    const struct kti_node *const *arguments)
{
	(void)eval;
	return arguments[0];
}

static const struct kti_node *is_constant(struct kti_evaluator *eval,
					  const struct kti_node *const *arguments)
{
	return kti_node_number(eval, arguments[0]->op == KTI_OP_CONSTANT, 4, true);
}

static const struct kti_node *choose(struct kti_evaluator *eval,
				     const struct kti_node *const *arguments)
{
	return kti_node_choose(eval, arguments[0], arguments[1], arguments[2]);
}

/* It rounds up. */
static const struct kti_node *to_milliseconds(struct kti_evaluator *eval,
					      const struct kti_node *const *arguments)
{
	struct kti_error *err = NULL;
	uint64_t hz = kti_linux_hz(eval->program, &err);
	const struct kti_node *node = arguments[0];

	if (!kti_succeeded(err))
		return kti_node_unknown(eval, "needs the length of a tick", "");
	node = kti_node_binary(eval, KTI_OP_MULTIPLY, node, kti_node_number(eval, 1000, 8, false));
	node = kti_node_binary(eval, KTI_OP_ADD, node, kti_node_number(eval, hz - 1, 8, false));
	node = kti_node_binary(eval, KTI_OP_DIVIDE, node, kti_node_number(eval, hz, 8, false));
	return kti_node_cast(eval, kti_node_integer_type(4, false), node);
}

static const struct function {
	const char *name;
	size_t arguments;
	call_fn *build;
	enum kti_op op; /* if there is no `build` */
	size_t size;    /* of its one argument, if it yields a number and not a string */
} functions[] = {
	{ "__print_hex", 2, .op = KTI_OP_HEX },
	{ "__print_hex_str", 2, .op = KTI_OP_HEX_STRING },
	{ "__print_array", 3, .op = KTI_OP_ARRAY },
	{ "__fswab16", 1, .op = KTI_OP_SWAP, .size = 2 },
	{ "__fswab32", 1, .op = KTI_OP_SWAP, .size = 4 },
	{ "__fswab64", 1, .op = KTI_OP_SWAP, .size = 8 },
	{ "__builtin_bswap16", 1, .op = KTI_OP_SWAP, .size = 2 },
	{ "__builtin_bswap32", 1, .op = KTI_OP_SWAP, .size = 4 },
	{ "__builtin_bswap64", 1, .op = KTI_OP_SWAP, .size = 8 },
	{ "__builtin_clz", 1, .op = KTI_OP_LEADING_ZEROS, .size = 4 },
	{ "__builtin_clzl", 1, .op = KTI_OP_LEADING_ZEROS, .size = 8 },
	{ "__builtin_clzll", 1, .op = KTI_OP_LEADING_ZEROS, .size = 8 },
	{ "__builtin_expect", 2, .build = first },
	{ "__builtin_constant_p", 1, .build = is_constant },
	{ "__builtin_choose_expr", 3, .build = choose },
	{ "jiffies_to_msecs", 1, .build = to_milliseconds },
};

static const struct kti_node *of_bits(struct kti_evaluator *eval, const struct function *function,
				      const struct kti_node *argument)
{
	struct kti_type *type = kti_node_integer_type(function->size, false);

	return kti_node_new(eval, function->op,
			    function->op == KTI_OP_SWAP ? type : kti_node_integer_type(4, true),
			    kti_node_cast(eval, type, argument), NULL, NULL);
}

static const struct kti_node *parse_function(struct kti_compiler *compiler, const char *name)
{
	struct kti_evaluator *eval = &compiler->parser.eval;
	const struct kti_node *arguments[KTI_OPERANDS] = { 0 };
	size_t count = 0;

	for (; !eval->err && !kti_parser_accept(&compiler->parser, ")"); count++) {
		if (count)
			kti_parser_expect(&compiler->parser, ",");
		arguments[KTI_MIN(count, KTI_OPERANDS - 1)] = kti_compile(compiler);
	}
	for (const struct function *known = functions; known < functions + KTI_COUNT(functions);
	     known++) {
		if (strcmp(known->name, name) != 0 || known->arguments != count)
			continue;
		if (known->build)
			return known->build(eval, arguments);
		return known->size ? of_bits(eval, known, arguments[0])
				   : new_string(eval, known->op, arguments);
	}
	return kti_node_unknown(eval, "calls ", name);
}

const struct kti_node *kti_compile_call(struct kti_compiler *compiler, const char *name)
{
	const char *what;

	if (strcmp(name, "__get_buf") != 0 &&
	    ((what = kti_after(name, "__get_rel_")) || (what = kti_after(name, "__get_"))))
		return parse_getter(compiler, what);
	if (!strcmp(name, "__print_dynamic_array"))
		return parse_getter(compiler, "array");
	if (!strcmp(name, "__print_flags") || !strcmp(name, "__print_flags_u64"))
		return parse_table(compiler, KTI_OP_FLAGS);
	if (!strcmp(name, "__print_symbolic") || !strcmp(name, "__print_symbolic_u64"))
		return parse_table(compiler, KTI_OP_SYMBOLIC);
	return parse_function(compiler, name);
}

/* Each is a word. They have the values with which the kernel would have printed, as it died. */
static const struct {
	const char *name;
	bool is_signed;
} variables[] = {
	{ "vmemmap_base", false },   { "page_offset_base", false }, { "vmalloc_base", false },
	{ "phys_base", false },      { "memstart_addr", true },     { "vabits_actual", false },
	{ "kimage_voffset", false }, { "jiffies", false },
};

const struct kti_node *kti_compile_global(struct kti_compiler *compiler, const char *name)
{
	struct kti_evaluator *eval = &compiler->parser.eval;
	struct kti_error *err = NULL;
	uint64_t value = 0;

	for (size_t i = 0; i < KTI_COUNT(variables); i++) {
		if (strcmp(variables[i].name, name) != 0)
			continue;
		value = kti_linux_read(eval->program, name, 8, &err);
		if (kti_succeeded(err))
			return kti_node_number(eval, value, 8, variables[i].is_signed);
		break;
	}
	if (!kti_constants_find(compiler->scope.constants, compiler->scope.module, name, &value))
		return kti_node_unknown(eval, "needs the value of ", name);

	bool is_int = value == kti_fit(value, 4, true);

	return kti_node_number(eval, value, is_int || value <= UINT32_MAX ? 4 : 8, is_int);
}
