/* The functions, macros and variables that print formats name. */
#include "inspect/base/text.h"
#include "inspect/os/linux/ftrace/node.h"
#include "inspect/os/linux/time/clock.h"

typedef const struct kti_node *call_fn(struct kti_query *q,
				       const struct kti_node *const *arguments);

static struct kti_node *new_string(struct kti_query *q, unsigned op,
				   const struct kti_node *const *operands)
{
	return kti_node_new(q, op, kti_type_pointer(q->arena, kti_c_integer(1, false), 8),
			    operands[0], operands[1], operands[2]);
}

static const struct kti_node *of_field(struct kti_query *q, unsigned op,
				       const struct kti_ftrace_field *field)
{
	struct kti_node *node =
		op == KTI_OP_DATA_LEN
			? kti_node_new(q, op, kti_c_integer(4, false), NULL, NULL, NULL)
			: new_string(q, op, (const struct kti_node *[KTI_OPERANDS]){ 0 });

	node->field = field;
	return node;
}

/* NOLINTBEGIN(misc-no-recursion): a syntax tree's height is bounded */

/* __get_str(name) and its kind. The field's shape says if it is one of the "rel" ones. */
static const struct kti_node *compile_getter(struct kti_format_compiler *compiler,
					     const struct kti_syntax *call, const char *what)
{
	struct kti_query *q = compiler->q;
	bool has_size = !strcmp(what, "array");

	if (call->list.count != 1U + has_size || call->list.items[0]->kind != KTI_SYNTAX_NAME)
		return kti_node_unknown(q, "calls ", call->text);

	const struct kti_ftrace_field *field =
		kti_compile_field(compiler, call->list.items[0]->text);
	const struct kti_node *parts[KTI_OPERANDS] = { of_field(q, KTI_OP_DATA, field),
						       of_field(q, KTI_OP_DATA_LEN, field) };

	if (has_size) {
		parts[2] = kti_compile(compiler, call->list.items[1]);
		parts[1] = kti_node_binary(q, KTI_C_DIVIDE, parts[1], parts[2]);
	}
	if (!strcmp(what, "str") || !strcmp(what, "dynamic_array") || !strcmp(what, "sockaddr"))
		return parts[0];
	if (!strcmp(what, "dynamic_array_len"))
		return parts[1];
	if (!strcmp(what, "bitmask") || !strcmp(what, "cpumask") || parts[2])
		return new_string(q, parts[2] ? KTI_OP_ARRAY : KTI_OP_BITMASK, parts);
	return !strcmp(what, "quoted") ? of_field(q, KTI_OP_QUOTED, field)
				       : kti_node_unknown(q, "calls __get_", what);
}

static const char *text_of(const struct kti_node *node)
{
	return node->op == KTI_OP_CONSTANT && !node->constant.number
		       ? (const char *)node->constant.start
		       : NULL;
}

/* Add one { number, "name" } to the table. False at the entry that ends it. */
static bool add_entry(struct kti_format_compiler *compiler, const struct kti_syntax *entry,
		      struct kti_node *table)
{
	struct kti_query *q = compiler->q;

	if (entry->kind != KTI_SYNTAX_BRACES || (entry->list.count && entry->list.count != 2))
		kti_raise(q, KTI_EUSAGE, "expected a number and a name before \"%s\"", entry->at);
	if (q->error || !entry->list.count)
		return false;

	const struct kti_node *number = kti_compile(compiler, entry->list.items[0]);
	const struct kti_node *name = kti_compile(compiler, entry->list.items[1]);
	bool is_known = number->op == KTI_OP_CONSTANT && text_of(name);

	if (name->op == KTI_OP_CONSTANT && !name->constant.start)
		return false;
	if (!is_known && !table->operands[2])
		table->operands[2] =
			number->op == KTI_OP_UNKNOWN
				? number
				: kti_node_unknown(q, "has a table that is not constant", "");
	*KTI_PUSH(q->arena, &table->names) =
		(struct kti_named_number){ number->constant.number,
					   is_known ? text_of(name) : NULL };
	return true;
}

static const struct kti_node *compile_table(struct kti_format_compiler *compiler,
					    const struct kti_syntax *call, unsigned op)
{
	const struct kti_node *operands[KTI_OPERANDS] = { 0 };
	size_t i = 0;

	for (; i < (op == KTI_OP_FLAGS ? 2 : 1); i++) {
		if (i == call->list.count)
			return kti_node_unknown(compiler->q, "calls ", call->text);
		operands[i] = kti_compile(compiler, call->list.items[i]);
	}
	if (op == KTI_OP_FLAGS && !text_of(operands[1]))
		kti_raise(compiler->q, KTI_EUSAGE, "expected a separator in %s", call->text);

	struct kti_node *table = new_string(compiler->q, op, operands);

	while (i < call->list.count && add_entry(compiler, call->list.items[i], table))
		i++;
	return table;
}

static const struct kti_node *first(struct kti_query *q, const struct kti_node *const *arguments)
{
	(void)q;
	return arguments[0];
}

static const struct kti_node *is_constant(struct kti_query *q,
					  const struct kti_node *const *arguments)
{
	return kti_node_number(q, arguments[0]->op == KTI_OP_CONSTANT, 4, true);
}

static const struct kti_node *choose(struct kti_query *q, const struct kti_node *const *arguments)
{
	return kti_node_choose(q, arguments[0], arguments[1], arguments[2]);
}

/* jiffies_to_msecs rounds up. */
static const struct kti_node *to_milliseconds(struct kti_query *q,
					      const struct kti_node *const *arguments)
{
	struct kti_query trial = kti_query_of(q->program, NULL);
	uint64_t hz = kti_linux_hz(&trial);
	const struct kti_node *node = arguments[0];

	if (!kti_succeeded(trial.error))
		return kti_node_unknown(q, "needs the length of a tick", "");
	node = kti_node_binary(q, KTI_C_MULTIPLY, node, kti_node_number(q, 1000, 8, false));
	node = kti_node_binary(q, KTI_C_ADD, node, kti_node_number(q, hz - 1, 8, false));
	node = kti_node_binary(q, KTI_C_DIVIDE, node, kti_node_number(q, hz, 8, false));
	return kti_node_cast(q, kti_c_integer(4, false), node);
}

static const struct function {
	const char *name;
	size_t arguments;
	call_fn *build;
	unsigned op; /* if there is no `build` */
	size_t size; /* of its one argument, if it yields a number and not a string */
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

static const struct kti_node *of_bits(struct kti_query *q, const struct function *function,
				      const struct kti_node *argument)
{
	struct kti_type *type = kti_c_integer(function->size, false);

	return kti_node_new(q, function->op,
			    function->op == KTI_OP_SWAP ? type : kti_c_integer(4, true),
			    kti_node_cast(q, type, argument), NULL, NULL);
}

static const struct kti_node *compile_function(struct kti_format_compiler *compiler,
					       const struct kti_syntax *call)
{
	struct kti_query *q = compiler->q;
	const struct kti_node *arguments[KTI_OPERANDS] = { 0 };

	for (const struct function *known = functions; known < functions + KTI_COUNT(functions);
	     known++) {
		if (strcmp(known->name, call->text) != 0 || known->arguments != call->list.count)
			continue;
		for (size_t i = 0; i < known->arguments; i++)
			arguments[i] = kti_compile(compiler, call->list.items[i]);
		if (known->build)
			return known->build(q, arguments);
		return known->size ? of_bits(q, known, arguments[0])
				   : new_string(q, known->op, arguments);
	}
	return kti_node_unknown(q, "calls ", call->text);
}

const struct kti_node *kti_compile_call(struct kti_format_compiler *compiler,
					const struct kti_syntax *call)
{
	const char *name = call->text, *what;

	if (strcmp(name, "__get_buf") != 0 &&
	    ((what = kti_after(name, "__get_rel_")) || (what = kti_after(name, "__get_"))))
		return compile_getter(compiler, call, what);
	if (!strcmp(name, "__print_dynamic_array"))
		return compile_getter(compiler, call, "array");
	if (!strcmp(name, "__print_flags") || !strcmp(name, "__print_flags_u64"))
		return compile_table(compiler, call, KTI_OP_FLAGS);
	if (!strcmp(name, "__print_symbolic") || !strcmp(name, "__print_symbolic_u64"))
		return compile_table(compiler, call, KTI_OP_SYMBOLIC);
	return compile_function(compiler, call);
}

/* NOLINTEND(misc-no-recursion) */

/* The kernel's variables that formats use. They are read as they were at the crash. */
static const struct {
	const char *name, *type;
} variables[] = {
	{ "vmemmap_base", "unsigned long" },
	{ "page_offset_base", "unsigned long" },
	{ "vmalloc_base", "unsigned long" },
	{ "phys_base", "unsigned long" },
	{ "memstart_addr", "long" },
	{ "vabits_actual", "unsigned long" },
	{ "kimage_voffset", "unsigned long" },
	{ "jiffies", "unsigned long" },
	{ "vmemmap", "struct page *" }, /* where it is no macro */
	{ "vmemmap_start_pfn", "unsigned long" },
	{ "pgtable_l4_enabled", "unsigned char" },
	{ "pgtable_l5_enabled", "unsigned char" },
	{ "kernel_map", "struct kernel_mapping" },
};

static const struct kti_node *constant_of(struct kti_query *q, struct kti_object variable)
{
	if (!kti_type_is_record(kti_type_strip(variable.type)))
		return kti_node_cast(q, variable.type,
				     kti_node_number(q, kti_read(q, variable, ""), 8, false));

	struct kti_cursor bytes = kti_read_from(q, variable, kti_sizeof(q, variable));
	struct kti_node *node = kti_node_new(q, KTI_OP_CONSTANT, variable.type, NULL, NULL, NULL);

	node->constant = (struct kti_format_value){ 0, bytes.at, bytes.left };
	return node;
}

const struct kti_node *kti_compile_global(struct kti_format_compiler *compiler, const char *name)
{
	struct kti_query *q = compiler->q;
	uint64_t value = 0;

	for (size_t i = 0; i < KTI_COUNT(variables); i++) {
		if (strcmp(variables[i].name, name) != 0)
			continue;

		const struct kti_node *node =
			constant_of(q, kti_global(q, name, variables[i].type));

		if (kti_worked(q))
			return node;
	}
	if (!kti_constants_find(compiler->scope.constants, compiler->scope.module, name, &value))
		return kti_node_unknown(q, "needs the value of ", name);

	bool is_int = value == kti_fit(value, 4, true);

	return kti_node_number(q, value, is_int || value <= UINT32_MAX ? 4 : 8, is_int);
}
