/* The words for system calls. */
#include <ctype.h>

#include "inspect/base/text.h"
#include "inspect/os/linux/ftrace/ftrace.h"

#define MORE "..."

static void put_name(const struct kti_ftrace_type *type, struct kti_buffer *out, const char *after)
{
	kti_buffer_text(out, type->call_name);
	kti_buffer_text(out, after);
}

static uint64_t value_of(const struct kti_ftrace_field *field, struct kti_printer *printer)
{
	const uint8_t *bytes =
		kti_printer_bytes(printer,
				  (struct kti_format_value){ field->offset, printer->record.at,
							     printer->record.left },
				  8);

	return bytes ? kti_printer_number(printer, bytes, 8) : 0;
}

/* What the kernel copied from where the argument NAME points is in the field __NAME_val. */
static const struct kti_ftrace_field *copy_of(const struct kti_ftrace_type *type,
					      const struct kti_ftrace_field *argument)
{
	KTI_EACH(field, &type->fields) {
		const char *rest = kti_after(field->name, "__");

		if (rest && (rest = kti_after(rest, argument->name)) && !strcmp(rest, "_val"))
			return field;
	}
	return NULL;
}

static void put_buffer(struct kti_buffer *out, struct kti_cursor bytes, bool is_cut)
{
	bool has_text = false;

	kti_buffer_text(out, " (");
	kti_put_hex(out, bytes.at, bytes.left, ':');
	kti_buffer_text(out, is_cut ? ", " MORE ")" : ")");
	for (size_t i = 0; i < bytes.left; i++)
		has_text |= isprint(bytes.at[i]) != 0;
	if (!has_text)
		return;
	kti_buffer_text(out, " \"");
	for (size_t i = 0; i < bytes.left; i++)
		kti_buffer_char(out, (char)(isprint(bytes.at[i]) ? bytes.at[i] : '.'));
	kti_buffer_text(out, is_cut ? "\"" MORE : "\"");
}

static void put_copy(const struct kti_ftrace_type *type, const struct kti_ftrace_field *copy,
		     struct kti_printer *printer)
{
	struct kti_cursor bytes = kti_field_bytes(copy, printer->record);

	if (bytes.bad) {
		kti_printer_fail(printer, "a field lies outside the record");
	} else if (type->copy_length) {
		put_buffer(&printer->out, bytes, bytes.left < value_of(type->copy_length, printer));
	} else {
		kti_buffer_text(&printer->out, " \"");
		kti_buffer_add(&printer->out, bytes.at,
			       strnlen((const char *)bytes.at, bytes.left));
		kti_buffer_char(&printer->out, '"');
	}
}

/* The first field is the call's number. */
static void put_entry(const struct kti_ftrace_stream *stream, const struct kti_ftrace_type *type,
		      struct kti_printer *printer)
{
	struct kti_buffer *out = &printer->out;

	(void)stream;
	put_name(type, out, "(");
	for (size_t i = 1;
	     i < type->fields.count && type->fields.items[i].shape < KTI_FIELD_LOCATED; i++) {
		const struct kti_ftrace_field *field = &type->fields.items[i];
		const struct kti_ftrace_field *copy = type->can_copy ? copy_of(type, field) : NULL;
		uint64_t value = value_of(field, printer);

		if (i > 1)
			kti_buffer_text(out, ", ");
		kti_buffer_text(out, field->name);
		kti_buffer_text(out, ": ");
		if (type->can_copy && value >= 10)
			kti_buffer_text(out, "0x");
		kti_buffer_number(out, value, 16, 0, 0);
		if (copy)
			put_copy(type, copy, printer);
	}
	kti_buffer_char(out, ')');
}

static void put_exit(const struct kti_ftrace_stream *stream, const struct kti_ftrace_type *type,
		     struct kti_printer *printer)
{
	(void)stream;
	put_name(type, &printer->out, " -> 0x");
	kti_buffer_number(&printer->out, value_of(KTI_LAST(&type->fields), printer), 16, 0, 0);
}

void kti_ftrace_choose_call_words(struct kti_query *q, struct kti_ftrace_type *type)
{
	struct kti_object call = kti_struct_at(q, "trace_event_call", type->address);
	struct kti_object about = kti_struct_at(q, "syscall_metadata", kti_read(q, call, "data"));
	bool enters = kti_read(q, about, "enter_event") == type->address;

	type->call_name = kti_ftrace_name(q, about, "name");
	type->can_copy = kti_has(about, "user_arg_is_str");
	if (type->can_copy && !kti_read(q, about, "user_arg_is_str")) {
		uint64_t index = kti_read(q, about, "user_arg_size");

		if (type->fields.count && index < type->fields.count - 1)
			type->copy_length = &type->fields.items[index + 1];
	}
	if (!enters && (!type->fields.count || strcmp(KTI_LAST(&type->fields)->name, "ret") != 0))
		kti_raise(q, KTI_ECORRUPT, "it has no result");
	if (!q->error)
		type->words = enters ? put_entry : put_exit;
}
