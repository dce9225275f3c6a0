/* How each kind of event is put into words. A tracepoint's print format is the source of the
 * kernel's function for it. For other events it only resembles that, and is adjusted here. */
#include "inspect/base/text.h"
#include "inspect/os/linux/ftrace/ftrace.h"

typedef const char *format_fn(struct kti_query *q, const struct kti_ftrace_type *type);

static void begin(const struct kti_ftrace_type *type, struct kti_printer *printer, const char *more)
{
	kti_buffer_text(&printer->out, type->name);
	kti_buffer_text(&printer->out, more);
}

static void put_named(const struct kti_ftrace_stream *stream, const struct kti_ftrace_type *type,
		      struct kti_printer *printer)
{
	(void)stream;
	begin(type, printer, ": ");
	kti_format_print(printer, &type->format, 0);
}

static const char *as_it_is(struct kti_query *q, const struct kti_ftrace_type *type)
{
	(void)q;
	return type->print_fmt;
}

/* Replace each `old` that begins within the first `limit` bytes, by a text that is at most twice
 * as long. */
static const char *replace(struct kti_arena *arena, const char *text, size_t limit, const char *old,
			   const char *new)
{
	char *result = kti_arena_alloc(arena, 2 * strlen(text) + 1, 1), *out = result;

	for (const char *at = text, *rest; *at;) {
		if ((size_t)(at - text) < limit && (rest = kti_after(at, old))) {
			out = stpcpy(out, new);
			at = rest;
		} else {
			*out++ = *at++;
		}
	}
	return result;
}

/* A probe's string is in quotes, unless it could not be fetched. */
static const char *of_probe(struct kti_query *q, const struct kti_ftrace_type *type)
{
	return replace(q->arena, replace(q->arena, type->print_fmt, SIZE_MAX, "\\\"%s\\\"", "%s"),
		       SIZE_MAX, "__get_str(", "__get_quoted(");
}

static const char *of_synthetic(struct kti_query *q, const struct kti_ftrace_type *type)
{
	const char *end = strrchr(type->print_fmt, '"');

	return replace(q->arena, type->print_fmt, end ? (size_t)(end - type->print_fmt) : 0, ", ",
		       " ");
}

static void put_place(const struct kti_ftrace_stream *stream, const struct kti_ftrace_type *type,
		      struct kti_printer *printer, const char *field, bool with_offset)
{
	uint64_t address = kti_ftrace_number(type, field, printer);

	if (kti_after(type->handler, "print_uprobe")) {
		kti_buffer_text(&printer->out, "0x");
		kti_buffer_number(&printer->out, address, 16, 0, 0);
	} else {
		kti_ftrace_put_code(stream, printer, address, with_offset);
	}
}

/* The format's first conversions are where the probe was hit, as bare numbers. */
static void put_probe(const struct kti_ftrace_stream *stream, const struct kti_ftrace_type *type,
		      struct kti_printer *printer)
{
	bool returns = !kti_field_called(&type->fields, "__probe_ip");

	begin(type, printer, ": (");
	put_place(stream, type, printer, returns ? "__probe_ret_ip" : "__probe_ip", true);
	if (returns) {
		kti_buffer_text(&printer->out, " <- ");
		put_place(stream, type, printer, "__probe_func", false);
	}
	kti_format_print(printer, &type->format, 1 + returns);
}

/* An event probe's text begins with the name of the event that it is on. */
static const char *of_event_probe(struct kti_query *q, const struct kti_ftrace_type *type)
{
	struct kti_object event = kti_struct_at(q, "trace_probe_event", 0);
	struct kti_object probe = kti_struct_at(q, "trace_eprobe", 0);

	event.address = type->address - kti_member(q, event, "call").address;
	probe.address = kti_read(q, event, "probes.next") - kti_member(q, probe, "tp.list").address;

	const char *system = kti_ftrace_name(q, probe, "event_system");
	const char *name = kti_ftrace_name(q, probe, "event_name");
	const char *rest = kti_after(of_probe(q, type), "\"");

	return rest ? kti_arena_format(q->arena, "\"(%s.%s)%s", system, name, rest) : "";
}

static const struct way {
	const char
		*handler; /* the start of the name of the kernel's function that prints the event */
	format_fn *format;
	kti_words_fn *words;
} ways[] = {
	{ "trace_raw_output_", as_it_is, put_named },
	{ "print_kprobe_event", of_probe, put_probe },
	{ "print_kretprobe_event", of_probe, put_probe },
	{ "print_fentry_event", of_probe, put_probe },
	{ "print_fexit_event", of_probe, put_probe },
	{ "print_uprobe_event", of_probe, put_probe },
	{ "print_eprobe_event", of_event_probe, put_named },
	{ "print_synth_event", of_synthetic, put_named },
};

void kti_ftrace_choose_words(struct kti_ftrace *ftrace, struct kti_ftrace_type *type)
{
	struct kti_query q = kti_query_of(ftrace->program, ftrace->arena);
	const struct way *way = ways;

	if (!strcmp(type->system, "ftrace") && (type->words = kti_ftrace_own_words(type->name)))
		return;
	if (kti_after(type->handler, "print_syscall_")) {
		kti_ftrace_choose_call_words(&q, type);
		type->problem = q.error ? kti_error_to_text(q.arena, q.error) : NULL;
		return;
	}
	while (way < ways + KTI_COUNT(ways) && !kti_after(type->handler, way->handler))
		way++;
	if (way == ways + KTI_COUNT(ways)) {
		type->problem = "the kernel prints it with a function of its own";
		return;
	}

	struct kti_format_scope scope = { &type->fields, &ftrace->common_fields, &ftrace->constants,
					  type->module };
	const char *format = way->format(&q, type);

	if (!q.error && kti_check(&q, kti_format_compile(format, scope, &type->format)))
		type->words = way->words;
	else
		type->problem = kti_arena_format(q.arena, "its format cannot be parsed: %.80s",
						 kti_error_to_text(q.arena, q.error));
}
