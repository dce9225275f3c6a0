/* A record's fields, with no format. */
#include "inspect/os/linux/ftrace/ftrace.h"

struct kti_cursor kti_ftrace_bytes(const struct kti_ftrace_type *type, const char *name,
				   struct kti_printer *printer)
{
	const struct kti_ftrace_field *field = kti_field_called(&type->fields, name);
	struct kti_cursor bytes = printer->record;

	/* ftrace's own arrays can be shorter or longer than they claim. */
	kti_take_bytes(&bytes, field ? field->offset : UINT64_MAX);
	if (field && field->shape != KTI_FIELD_BYTES)
		bytes = kti_field_bytes(field, printer->record);
	if (bytes.bad)
		kti_printer_fail(printer, "it lacks a field that it should have");
	return bytes;
}

uint64_t kti_ftrace_number(const struct kti_ftrace_type *type, const char *name,
			   struct kti_printer *printer)
{
	struct kti_cursor bytes = kti_ftrace_bytes(type, name, printer);

	return kti_take(&bytes, KTI_MIN(bytes.left, 8));
}

struct kti_argument kti_ftrace_argument(const struct kti_ftrace_field *field,
					struct kti_cursor record, struct kti_arena *arena)
{
	struct kti_cursor bytes = kti_field_bytes(field, record);
	struct kti_argument argument = { .name = field->name, .type = KTI_ARG_TEXT };

	if (bytes.bad)
		return argument;
	if (field->shape >= KTI_FIELD_BYTES) {
		argument.text = field->is_text
					? kti_arena_text(arena, (const char *)bytes.at, bytes.left)
					: kti_arena_hex(arena, bytes.at, bytes.left);
		return argument;
	}
	argument.number = kti_fit(kti_decode(bytes.at, bytes.left, bytes.big_endian), bytes.left,
				  field->is_signed);
	argument.type = field->shape == KTI_FIELD_POINTER ? KTI_ARG_ADDRESS
			: field->is_signed                ? KTI_ARG_SIGNED
							  : KTI_ARG_UNSIGNED;
	return argument;
}

static void put_value(struct kti_buffer *out, struct kti_argument argument)
{
	bool is_negative = argument.type == KTI_ARG_SIGNED && (int64_t)argument.number < 0;
	bool is_hex = argument.type == KTI_ARG_ADDRESS ||
		      (argument.type == KTI_ARG_UNSIGNED && argument.number > UINT32_MAX);

	if (argument.type == KTI_ARG_TEXT) {
		kti_buffer_text(out, argument.text ? argument.text : "(unreadable)");
		return;
	}
	kti_buffer_text(out, is_hex ? "0x" : is_negative ? "-" : "");
	kti_buffer_number(out, is_negative ? -argument.number : argument.number, is_hex ? 16 : 10,
			  0, 0);
}

void kti_ftrace_put_raw(const struct kti_ftrace_type *type, struct kti_printer *printer,
			struct kti_arena *arena)
{
	struct kti_buffer *out = &printer->out;

	kti_buffer_text(out, type->name);
	kti_buffer_text(out, ": [raw]");
	KTI_EACH(field, &type->fields) {
		kti_buffer_char(out, ' ');
		kti_buffer_text(out, field->name);
		kti_buffer_char(out, '=');
		put_value(out, kti_ftrace_argument(field, printer->record, arena));
	}
	if (!type->print_fmt) {
		kti_buffer_char(out, ' ');
		kti_put_hex(out, printer->record.at, printer->record.left, '\0');
	}
}
