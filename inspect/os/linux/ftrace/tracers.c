/* The words for the events of ftrace itself: functions, stacks, markers and trace_printk. */
#include "inspect/os/linux/ftrace/ftrace.h"

#define USER_FRAMES 8
#define MAX_INDENT 64
#define TRAMPOLINE_MARK INT32_MAX

static void put_bracketed(struct kti_buffer *out, uint64_t address)
{
	kti_buffer_text(out, " <");
	kti_buffer_number(out, address, 16, 16, '0');
	kti_buffer_char(out, '>');
}

static bool is_probe_return(const char *name)
{
	return !strcmp(name, "arch_rethook_trampoline") ||
	       !strcmp(name, "__kretprobe_trampoline") || !strcmp(name, "kretprobe_trampoline");
}

void kti_ftrace_put_code(const struct kti_ftrace_stream *stream, struct kti_printer *printer,
			 uint64_t address, bool with_offset)
{
	const struct kti_ksym *symbol = kti_ksym_at(printer->symbols, address);
	struct kti_buffer *out = &printer->out;

	if (!address) {
		kti_buffer_char(out, '0');
		return;
	}
	if (symbol->name && symbol->start == address && is_probe_return(symbol->name)) {
		kti_buffer_text(out, "[unknown/kretprobe'd]");
	} else if (with_offset || stream->options.symbol_offset) {
		kti_ksym_put(printer->symbols, out, address, true, 0);
	} else if (symbol->name) {
		kti_buffer_text(out, symbol->name);
	} else {
		kti_buffer_text(out, "0x");
		kti_buffer_number(out, address, 16, 8, '0');
	}
	if (stream->options.symbol_address)
		put_bracketed(out, address);
}

static void put_field(const struct kti_ftrace_stream *stream, const struct kti_ftrace_type *type,
		      struct kti_printer *printer, const char *field, const char *after)
{
	kti_ftrace_put_code(stream, printer, kti_ftrace_number(type, field, printer), false);
	kti_buffer_text(&printer->out, after);
}

static void put_function(const struct kti_ftrace_stream *stream, const struct kti_ftrace_type *type,
			 struct kti_printer *printer)
{
	bool has_parent = stream->options.parent && kti_ftrace_number(type, "parent_ip", printer);

	put_field(stream, type, printer, "ip", has_parent ? " <-" : "");
	if (has_parent)
		put_field(stream, type, printer, "parent_ip", "");
}

/* The kernel lays out function_graph from pairs of records, with no time. Ours has one record to a
 * line. */
static void put_graph(const struct kti_ftrace_stream *stream, const struct kti_ftrace_type *type,
		      struct kti_printer *printer)
{
	int32_t depth = (int32_t)kti_ftrace_number(type, "depth", printer);
	struct kti_buffer *out = &printer->out;

	kti_buffer_fill(out, ' ', 2 * (ptrdiff_t)KTI_MIN(depth, MAX_INDENT));
	if (type->kind == KTI_EVENT_BEGIN) {
		put_field(stream, type, printer, "func", "() {");
		return;
	}

	uint64_t taken = kti_ftrace_number(type, "rettime", printer) -
			 kti_ftrace_number(type, "calltime", printer);

	kti_buffer_text(out, "} /* ");
	put_field(stream, type, printer, "func", " */ ");
	kti_buffer_number(out, taken / 1000, 10, 0, 0);
	kti_buffer_char(out, '.');
	kti_buffer_number(out, taken % 1000, 10, 3, '0');
	kti_buffer_text(out, " us");
}

static void put_stack(const struct kti_ftrace_stream *stream, const struct kti_ftrace_type *type,
		      struct kti_printer *printer)
{
	struct kti_cursor callers = kti_ftrace_bytes(type, "caller", printer);

	kti_buffer_text(&printer->out, "<stack trace>");
	for (uint64_t caller; (caller = kti_take(&callers, 8)) != UINT64_MAX && !callers.bad;) {
		kti_buffer_text(&printer->out, "\n => ");
		if (caller == TRAMPOLINE_MARK)
			kti_buffer_text(&printer->out, "[FTRACE TRAMPOLINE]");
		else
			kti_ftrace_put_code(stream, printer, caller, false);
	}
}

static void put_user_stack(const struct kti_ftrace_stream *stream,
			   const struct kti_ftrace_type *type, struct kti_printer *printer)
{
	struct kti_cursor callers = kti_ftrace_bytes(type, "caller", printer);

	(void)stream;
	kti_buffer_text(&printer->out, "<user stack trace>");
	for (uint64_t i = 0, caller; i < USER_FRAMES && (caller = kti_take(&callers, 8)); i++) {
		kti_buffer_text(&printer->out, "\n => ");
		put_bracketed(&printer->out, caller);
	}
}

static void put_marker(const struct kti_ftrace_stream *stream, const struct kti_ftrace_type *type,
		       struct kti_printer *printer)
{
	struct kti_cursor text = kti_ftrace_bytes(type, "buf", printer);

	put_field(stream, type, printer, "ip", ": ");
	kti_buffer_add(&printer->out, text.at, strnlen((const char *)text.at, text.left));
}

static void put_constant(const struct kti_ftrace_stream *stream, const struct kti_ftrace_type *type,
			 struct kti_printer *printer)
{
	const char *text = kti_printer_string(printer, kti_ftrace_number(type, "str", printer));

	put_field(stream, type, printer, "ip", ": ");
	if (text)
		kti_buffer_text(&printer->out, text);
}

static void put_packed(const struct kti_ftrace_stream *stream, const struct kti_ftrace_type *type,
		       struct kti_printer *printer)
{
	const char *format = kti_printer_string(printer, kti_ftrace_number(type, "fmt", printer));

	put_field(stream, type, printer, "ip", ": ");
	if (format)
		kti_printer_unpack(printer, format, kti_ftrace_bytes(type, "buf", printer));
}

static void put_raw_marker(const struct kti_ftrace_stream *stream,
			   const struct kti_ftrace_type *type, struct kti_printer *printer)
{
	struct kti_cursor bytes = kti_ftrace_bytes(type, "buf", printer);

	(void)stream;
	kti_buffer_text(&printer->out, "# ");
	kti_buffer_number(&printer->out, kti_ftrace_number(type, "id", printer), 16, 0, 0);
	kti_buffer_text(&printer->out, bytes.left ? " buf: " : " buf:");
	kti_put_hex(&printer->out, bytes.at, bytes.left, ' ');
}

kti_words_fn *kti_ftrace_own_words(const char *name)
{
	static const struct {
		const char *name;
		kti_words_fn *words;
	} all[] = {
		{ "function", put_function },     { "funcgraph_entry", put_graph },
		{ "funcgraph_exit", put_graph },  { "kernel_stack", put_stack },
		{ "user_stack", put_user_stack }, { "print", put_marker },
		{ "bputs", put_constant },        { "bprint", put_packed },
		{ "raw_data", put_raw_marker },
	};

	for (size_t i = 0; i < KTI_COUNT(all); i++)
		if (!strcmp(all[i].name, name))
			return all[i].words;
	return NULL;
}
