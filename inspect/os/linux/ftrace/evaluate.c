/* NOLINTBEGIN(misc-no-recursion): a node's weight bounds its depth */
#include "inspect/os/linux/ftrace/node.h"

#define LOCATION_SIZE 4

static struct kti_format_value number(const struct kti_node *node, uint64_t value)
{
	return (struct kti_format_value){ .number = kti_fit(value, node->size, node->is_signed) };
}

static struct kti_format_value in_record(const struct kti_printer *printer, uint64_t offset)
{
	return (struct kti_format_value){ offset, printer->record.at, printer->record.left };
}

static struct kti_format_value load(const struct kti_node *node, struct kti_printer *printer,
				    struct kti_format_value pointer)
{
	const uint8_t *bytes = kti_printer_bytes(printer, pointer, node->size);

	return number(node, bytes ? kti_printer_number(printer, bytes, node->size) : 0);
}

static bool is_true(const struct kti_node *node, struct kti_printer *printer)
{
	struct kti_format_value datum = kti_node_evaluate(node, printer);

	return datum.number || datum.start;
}

static uint64_t number_of(const struct kti_node *node, struct kti_printer *printer)
{
	struct kti_format_value datum = kti_node_evaluate(node, printer);

	if (datum.start)
		kti_printer_fail(printer, "its format depends on where the record was");
	return datum.number;
}

const struct kti_ftrace_field *kti_field_called(const kti_ftrace_fields *fields, const char *name)
{
	KTI_EACH(field, fields)
		if (name && !strcmp(field->name, name))
			return field;
	return NULL;
}

struct kti_cursor kti_field_bytes(const struct kti_ftrace_field *field, struct kti_cursor record)
{
	struct kti_cursor rest = record;

	kti_take_bytes(&rest, field->offset);
	if (field->shape < KTI_FIELD_LOCATED)
		return kti_take_bytes(&rest, field->size ? field->size : rest.left);

	uint64_t location = kti_take(&rest, LOCATION_SIZE);

	if (field->shape == KTI_FIELD_LOCATED && !rest.bad)
		rest = record;
	kti_take_bytes(&rest, location & 0xffff);
	return kti_take_bytes(&rest, location >> 16);
}

static uint64_t count_leading_zeros(const struct kti_node *operand, struct kti_printer *printer)
{
	uint64_t bits = number_of(operand, printer) << (64 - 8 * operand->size);

	return bits ? (uint64_t)__builtin_clzll(bits) : 8 * (uint64_t)operand->size;
}

static uint64_t compute(const struct kti_node *node, struct kti_printer *printer)
{
	uint64_t a = number_of(node->operands[0], printer),
		 b = number_of(node->operands[1], printer);

	if (!b && (node->op == KTI_C_DIVIDE || node->op == KTI_C_REMAINDER))
		return kti_printer_fail(printer, "its format divides by zero").number;
	if (node->op != KTI_C_LEFT && node->op != KTI_C_RIGHT)
		return kti_compute(node->op, a, b, node->operands[0]->is_signed);
	if (b >= 8 * (uint64_t)node->size)
		return kti_printer_fail(printer, "its format shifts too far").number;
	return kti_compute(node->op, a, b, node->is_signed);
}

/* What is added to a pointer leaves it within the same bytes. */
static struct kti_format_value move(const struct kti_node *node, struct kti_printer *printer)
{
	struct kti_format_value datum = kti_node_evaluate(node->operands[0], printer);
	uint64_t step = node->operands[1] ? number_of(node->operands[1], printer) : 0;

	datum.number += node->op == KTI_C_SUBTRACT ? -step : step;
	datum.number = number(node, datum.number).number;
	return datum;
}

/* The string that has been added to `spare` since `first`. */
static struct kti_format_value made(struct kti_printer *printer, const char *first)
{
	return (struct kti_format_value){ 0, (const uint8_t *)first,
					  (size_t)(printer->spare.at - first) };
}

static struct kti_format_value name_bits(const struct kti_node *node, struct kti_printer *printer)
{
	uint64_t left = number_of(node->operands[0], printer);
	bool is_one = node->op == KTI_OP_SYMBOLIC;
	const char *first = printer->spare.at, *separator = "";

	KTI_EACH(entry, &node->names) {
		if (!is_one && !left)
			break;
		if (!entry->name)
			return kti_node_evaluate(node->operands[2], printer);
		if (is_one ? left != entry->number : (left & entry->number) != entry->number)
			continue;
		kti_buffer_text(&printer->spare, separator);
		kti_buffer_text(&printer->spare, entry->name);
		if (is_one)
			break;
		left &= ~entry->number;
		separator = (const char *)node->operands[1]->constant.start;
	}
	if (is_one ? printer->spare.at == first : left != 0) {
		kti_buffer_text(&printer->spare, separator);
		kti_buffer_text(&printer->spare, "0x");
		kti_buffer_number(&printer->spare, left, 16, 0, 0);
	}
	return made(printer, first);
}

static void put_array(struct kti_printer *printer, const uint8_t *bytes, size_t count, size_t size)
{
	struct kti_buffer *out = &printer->spare;

	kti_buffer_char(out, '{');
	for (size_t i = 0; i < count; i++) {
		kti_buffer_text(out, i ? ",0x" : "0x");
		kti_buffer_number(out, kti_printer_number(printer, bytes + i * size, size), 16, 0,
				  0);
	}
	kti_buffer_char(out, '}');
}

static struct kti_format_value show_bytes(const struct kti_node *node, struct kti_printer *printer)
{
	struct kti_format_value pointer = kti_node_evaluate(node->operands[0], printer);
	int32_t stated = (int32_t)number_of(node->operands[1], printer);
	uint64_t count = (uint64_t)KTI_MAX(stated, 0);
	uint64_t size = node->operands[2] ? number_of(node->operands[2], printer) : 1;
	const uint8_t *bytes =
		kti_printer_bytes(printer, pointer, size - 1 < 8 ? count * size : UINT64_MAX);
	const char *first = printer->spare.at;

	if (bytes && node->op == KTI_OP_ARRAY)
		put_array(printer, bytes, count, size);
	else if (bytes && node->op == KTI_OP_BITMASK)
		kti_put_bitmap(printer, &printer->spare, pointer, 8 * count, false);
	else if (bytes)
		kti_put_hex(&printer->spare, bytes, count, node->op == KTI_OP_HEX ? ' ' : '\0');
	return made(printer, first);
}

static struct kti_format_value locate(const struct kti_node *node, struct kti_printer *printer)
{
	struct kti_cursor bytes = kti_field_bytes(node->field, printer->record);
	const char *first = printer->spare.at;

	if (bytes.bad)
		return kti_printer_fail(printer, "a field lies outside the record");
	if (node->op == KTI_OP_DATA)
		return in_record(printer, (uint64_t)(bytes.at - printer->record.at));
	if (node->op == KTI_OP_DATA_LEN)
		return number(node, bytes.left);
	kti_buffer_text(&printer->spare, bytes.left ? "\"" : "(fault)");
	kti_buffer_add(&printer->spare, bytes.at, strnlen((const char *)bytes.at, bytes.left));
	kti_buffer_fill(&printer->spare, '"', bytes.left > 0);
	return made(printer, first);
}

struct kti_format_value kti_node_evaluate(const struct kti_node *node, struct kti_printer *printer)
{
	const struct kti_node *const *operands = node->operands;
	struct kti_format_value datum;

	switch (node->op) {
	case KTI_OP_CONSTANT:
		return node->constant;
	case KTI_OP_UNKNOWN:
		return kti_printer_fail(printer, (const char *)node->constant.start);
	case KTI_OP_RECORD:
		return in_record(printer, node->constant.number);
	case KTI_OP_FIELD:
		return load(node, printer, in_record(printer, node->constant.number));
	case KTI_OP_DATA:
	case KTI_OP_DATA_LEN:
	case KTI_OP_QUOTED:
		return locate(node, printer);
	case KTI_OP_LOAD:
		return load(node, printer, kti_node_evaluate(operands[0], printer));
	case KTI_OP_CAST:
	case KTI_C_ADD:
	case KTI_C_SUBTRACT:
		return move(node, printer);
	case KTI_OP_CHOOSE:
		datum = kti_node_evaluate(operands[is_true(operands[0], printer) ? 1 : 2], printer);
		datum.number = number(node, datum.number).number;
		return datum;
	case KTI_C_BOTH:
		return number(node, is_true(operands[0], printer) && is_true(operands[1], printer));
	case KTI_C_EITHER:
		return number(node, is_true(operands[0], printer) || is_true(operands[1], printer));
	case KTI_OP_SWAP:
		return number(node, __builtin_bswap64(number_of(operands[0], printer)) >>
					    (64 - 8 * node->size));
	case KTI_OP_LEADING_ZEROS:
		return number(node, count_leading_zeros(operands[0], printer));
	case KTI_OP_FLAGS:
	case KTI_OP_SYMBOLIC:
		return name_bits(node, printer);
	case KTI_OP_HEX:
	case KTI_OP_HEX_STRING:
	case KTI_OP_ARRAY:
	case KTI_OP_BITMASK:
		return show_bytes(node, printer);
	default:
		return number(node, compute(node, printer));
	}
}
/* NOLINTEND(misc-no-recursion) */
