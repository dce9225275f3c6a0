/* The back end that turns the syntax of a print format's argument into nodes. */
/* NOLINTBEGIN(misc-no-recursion): a syntax tree's height is bounded */
#include "inspect/base/text.h"
#include "inspect/os/linux/ftrace/node.h"

/* The type of a field, or of its elements if it is an array. NULL if that is not known. */
static struct kti_type *declared_type(const struct kti_query *q,
				      const struct kti_ftrace_field *field)
{
	struct kti_query attempt = kti_query_of(q->program, q->arena);
	struct kti_parser parser = {
		{ &attempt,
		  .at = kti_arena_text(q->arena, field->type, strcspn(field->type, "[")) },
		.dialect = &kti_format_dialect,
	};
	const struct kti_syntax *type = kti_parse_type(&parser);

	return kti_succeeded(attempt.error) && type && !type->a && !*kti_lex_next(&parser.lexer)
		       ? type->type
		       : NULL;
}

static struct kti_type *integer_type(size_t size, bool is_signed)
{
	struct kti_type *type = kti_c_integer(size, is_signed);

	return type->size == size ? type : NULL;
}

/* The kernel states a field's size and sign. Only the rest needs its declared type, which a module
 * may keep to itself. */
static struct kti_type *type_of(struct kti_query *q, const struct kti_ftrace_field *field)
{
	static struct kti_type opaque = { .kind = KTI_STRUCT,
					  .name = "opaque",
					  .is_incomplete = true };
	bool is_number = field->shape == KTI_FIELD_NUMBER && !kti_after(field->type, "struct ");
	struct kti_type *type =
		is_number ? integer_type(field->size, field->is_signed) : declared_type(q, field);

	if (!type && field->length)
		type = integer_type(field->size / field->length, field->is_signed);
	if (!type)
		type = &opaque;
	if (field->shape == KTI_FIELD_POINTER && !kti_type_is_pointer(type))
		return kti_type_pointer(q->arena, type, q->program->arch->word_size);
	if (is_number || !strchr(field->type, '['))
		return type;
	/* Whether char has a sign depends on how the kernel was built. */
	if (field->is_text)
		type = kti_c_integer(1, field->is_signed);

	uint64_t size = 0;

	kti_error_free(kti_type_size(type, &size));
	return kti_type_array(q->arena, type, size ? field->size / size : 0);
}

const struct kti_ftrace_field *kti_compile_field(struct kti_format_compiler *compiler,
						 const char *name)
{
	const struct kti_ftrace_field *field = kti_field_called(compiler->scope.fields, name);

	if (!field && !(field = kti_field_called(compiler->scope.common_fields, name)))
		kti_raise(compiler->q, KTI_EUSAGE, "expected a field, and there is no %s", name);
	return field;
}

static bool is_field(const struct kti_syntax *node)
{
	return node->kind == KTI_SYNTAX_ARROW && node->a->kind == KTI_SYNTAX_NAME &&
	       !strcmp(node->a->text, "REC");
}

static const struct kti_node *compile_member(struct kti_format_compiler *compiler,
					     const struct kti_syntax *node)
{
	struct kti_query *q = compiler->q;
	/* The fields that all events have go by two names: common_pid is also ent.pid. */
	bool is_common = is_field(node->a) && !strcmp(node->a->text, "ent");

	if (is_common || is_field(node)) {
		const struct kti_ftrace_field *field = kti_compile_field(
			compiler, is_common ? kti_arena_format(q->arena, "common_%s", node->text)
					    : node->text);

		return field ? kti_node_in_record(q, type_of(q, field), field->offset)
			     : kti_node_unknown(q, "lacks a field", "");
	}

	const struct kti_node *record = kti_compile(compiler, node->a);

	return kti_node_member(q,
			       node->kind == KTI_SYNTAX_ARROW ? kti_node_follow(q, record) : record,
			       node->text);
}

static struct kti_type *compile_type(struct kti_format_compiler *compiler,
				     const struct kti_syntax *node)
{
	if (node->kind != KTI_SYNTAX_TYPE)
		return kti_compile(compiler, node)->type;
	return kti_syntax_type(compiler->q, node, node->a ? compile_type(compiler, node->a) : NULL);
}

static const struct kti_node *compile_block(struct kti_format_compiler *compiler,
					    const struct kti_syntax *block)
{
	size_t outer = compiler->locals.count;
	const struct kti_syntax *declared = NULL;
	struct kti_type *type = NULL;

	KTI_EACH(local, &block->list) {
		/* The names of one declaration share its type, which is compiled once. */
		if ((*local)->a != declared)
			type = (declared = (*local)->a) ? compile_type(compiler, declared) : NULL;

		const struct kti_node *value = kti_compile(compiler, (*local)->b);

		value = type ? kti_node_cast(compiler->q, type, value) : value;
		*KTI_PUSH(compiler->q->arena, &compiler->locals) =
			(struct kti_format_local){ (*local)->text, value };
	}

	const struct kti_node *value = kti_compile(compiler, block->a);

	compiler->locals.count = outer;
	return value;
}

static const struct kti_node *compile_name(struct kti_format_compiler *compiler, const char *name)
{
	for (size_t i = compiler->locals.count; i--;)
		if (!strcmp(compiler->locals.items[i].name, name))
			return compiler->locals.items[i].value;
	return kti_compile_global(compiler, name);
}

static const struct kti_node *compile_sizeof(struct kti_format_compiler *compiler,
					     const struct kti_syntax *operand)
{
	const struct kti_node *value =
		operand->kind == KTI_SYNTAX_TYPE ? NULL : kti_compile(compiler, operand);
	struct kti_type *type = value ? value->type : compile_type(compiler, operand);
	uint64_t size = 1;

	if (value && value->op == KTI_OP_UNKNOWN)
		return value;
	if (type != &kti_void && (!kti_succeeded(kti_type_size(type, &size)) || !size))
		return kti_node_unknown(compiler->q, "needs the size of a type", "");
	return kti_node_number(compiler->q, size, 8, false);
}

static const struct kti_node *compile_string(struct kti_query *q, const struct kti_syntax *string)
{
	size_t size = string->number + 1;
	struct kti_node *node = kti_node_new(
		q, KTI_OP_CONSTANT, kti_type_array(q->arena, kti_c_integer(1, false), size), NULL,
		NULL, NULL);

	node->constant = (struct kti_format_value){ 0, (const uint8_t *)string->text, size };
	return node;
}

/* An operator whose first operand has been compiled as `a`. */
static const struct kti_node *compile_operator(struct kti_format_compiler *compiler,
					       const struct kti_syntax *node,
					       const struct kti_node *a)
{
	/* Each unary operator is a binary one with a constant on its left. */
	static const enum kti_operator binaries[] = { [KTI_C_PLUS] = KTI_C_ADD,
						      [KTI_C_MINUS] = KTI_C_SUBTRACT,
						      [KTI_C_INVERT] = KTI_C_XOR,
						      [KTI_C_NOT] = KTI_C_EQUAL };
	struct kti_query *q = compiler->q;
	const struct kti_node *b = node->b ? kti_compile(compiler, node->b) : a;

	switch (node->kind) {
	case KTI_SYNTAX_UNARY:
		return kti_node_binary(
			q, binaries[node->op],
			kti_node_number(q, node->op == KTI_C_INVERT ? UINT64_MAX : 0, 4, true), a);
	case KTI_SYNTAX_BINARY:
		return kti_node_binary(q, node->op, a, b);
	case KTI_SYNTAX_CHOICE:
		return kti_node_choose(q, a, b, kti_compile(compiler, node->c));
	case KTI_SYNTAX_INDEX:
		return kti_node_follow(q,
				       kti_node_binary(q, KTI_C_ADD, a,
						       kti_compile(compiler, node->list.items[0])));
	case KTI_SYNTAX_FOLLOW:
		return kti_node_follow(q, a);
	default:
		return kti_node_address(q, a);
	}
}

const struct kti_node *kti_compile(struct kti_format_compiler *compiler,
				   const struct kti_syntax *node)
{
	struct kti_query *q = compiler->q;

	if (q->error)
		return kti_node_unknown(q, "is not valid", "");
	switch (node->kind) {
	case KTI_SYNTAX_NUMBER:
		return kti_node_number(q, node->number, node->type->size, node->type->is_signed);
	case KTI_SYNTAX_STRING:
		return compile_string(q, node);
	case KTI_SYNTAX_NAME:
		return compile_name(compiler, node->text);
	case KTI_SYNTAX_SIZEOF:
		return compile_sizeof(compiler, node->a);
	case KTI_SYNTAX_CAST:
		return kti_node_cast(q, compile_type(compiler, node->a),
				     kti_compile(compiler, node->b));
	case KTI_SYNTAX_DOT:
	case KTI_SYNTAX_ARROW:
		return compile_member(compiler, node);
	case KTI_SYNTAX_CALL:
		return kti_compile_call(compiler, node);
	case KTI_SYNTAX_BLOCK:
		return compile_block(compiler, node);
	case KTI_SYNTAX_BRACES:
		return kti_node_unknown(q, "has a table out of place", "");
	default:
		return compile_operator(compiler, node, kti_compile(compiler, node->a));
	}
}
/* NOLINTEND(misc-no-recursion) */
