/* How each kind of event is put into words. A tracepoint's print format is the source of the
 * kernel's function for it. For other events it only resembles that, and is adjusted here. */
#include "inspect/base/text.h"
#include "inspect/kernel/linux/ftrace/ftrace.h"

typedef const char *format_fn(const struct kti_ftrace_type *type, struct kti_arena *arena);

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

static const char *as_it_is(const struct kti_ftrace_type *type, struct kti_arena *arena)
{
	(void)arena;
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
static const char *of_probe(const struct kti_ftrace_type *type, struct kti_arena *arena)
{
	return replace(arena, replace(arena, type->print_fmt, SIZE_MAX, "\\\"%s\\\"", "%s"),
		       SIZE_MAX, "__get_str(", "__get_quoted(");
}

static const char *of_synthetic(const struct kti_ftrace_type *type, struct kti_arena *arena)
{
	const char *end = strrchr(type->print_fmt, '"');

	return replace(arena, type->print_fmt, end ? (size_t)(end - type->print_fmt) : 0, ", ",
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

/* A probe on another event names that one. */
static const char *of_event_probe(const struct kti_ftrace_type *type, struct kti_arena *arena)
{
	struct kti_error *err = NULL;
	struct kti_program *program = type->program;
	struct kti_object event = kti_struct_at(program, "trace_probe_event", 0, &err);
	struct kti_object probe = kti_struct_at(program, "trace_eprobe", 0, &err);

	event.address = type->address - kti_member(event, "call", &err).address;
	probe.address =
		kti_read(event, "probes.next", &err) - kti_member(probe, "tp.list", &err).address;

	const char *system = kti_read_string(program, kti_read(probe, "event_system", &err),
					     KTI_FTRACE_MAX_NAME, arena, &err);
	const char *name = kti_read_string(program, kti_read(probe, "event_name", &err),
					   KTI_FTRACE_MAX_NAME, arena, &err);
	const char *rest = kti_after(of_probe(type, arena), "\"");

	return kti_succeeded(err) && rest
		       ? kti_arena_format(arena, "\"(%s.%s)%s", system, name, rest)
		       : "";
}

static const struct way {
	const char *handler; /* how its name begins */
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
	const struct way *way = ways;

	if (!strcmp(type->system, "ftrace") && (type->words = kti_ftrace_own_words(type->name)))
		return;
	if (kti_after(type->handler, "print_syscall_")) {
		struct kti_error *err = kti_ftrace_choose_call_words(ftrace, type);

		type->problem = err ? kti_error_to_text(ftrace->arena, err) : NULL;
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
	struct kti_error *err =
		kti_format_compile(way->format(type, ftrace->arena), scope, &type->format);

	if (err)
		type->problem = kti_arena_format(
			ftrace->arena, "its format cannot be parsed: %.80s", err->message);
	else
		type->words = way->words;
	kti_error_free(err);
}
