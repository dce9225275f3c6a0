#include "inspect/kernel/linux/ftrace/format.h"

#define MAX_ENDINGS 16

static const struct kti_node *take_argument(struct kti_compiler *compiler)
{
	kti_parser_expect(&compiler->parser, ",");
	return kti_compile(compiler);
}

static struct kti_error *compile(struct kti_compiler *compiler, const char *format,
				 kti_print_format *pieces)
{
	struct kti_parser *parser = &compiler->parser;
	struct kti_format_piece piece;

	do {
		piece = (struct kti_format_piece){ 0 };
		if (!kti_conversion_take(&format, &piece.conversion))
			kti_parser_expected(parser, "a valid conversion");

		size_t stars = (size_t)(piece.conversion.width == KTI_STARRED) +
			       (piece.conversion.precision == KTI_STARRED);

		for (size_t i = 0; i < stars; i++)
			piece.stars[i] = take_argument(compiler);
		if (piece.conversion.letter && piece.conversion.letter != '%')
			piece.argument = take_argument(compiler);
		*KTI_PUSH(parser->eval.arena, pieces) = piece;
	} while (piece.conversion.letter && !parser->eval.err);
	kti_parser_accept(parser, ",");
	if (!kti_parser_at_end(parser))
		kti_parser_expected(parser, "the end");
	return parser->eval.err;
}

/* The kernel does not escape the quotes within, so the one that ends it is found by trying each. */
static struct kti_error *try_endings(const char *text, struct kti_format_scope scope,
				     kti_print_format *pieces)
{
	struct kti_arena *arena = scope.constants->arena;
	struct kti_error *first = NULL;
	size_t tries = 0;

	for (const char *end = text;
	     *text == '"' && tries < MAX_ENDINGS && (end = strchr(end + 1, '"'));) {
		struct kti_compiler compiler = { .parser = { { .program = scope.constants->program,
							       .arena = arena },
							     end + 1 },
						 .scope = scope };

		if (end[1] && end[1] != ',')
			continue;
		tries++;
		pieces->count = 0;

		struct kti_error *err =
			compile(&compiler,
				kti_arena_text(arena, text + 1, (size_t)(end - text - 1)), pieces);

		if (!err) {
			kti_error_free(first);
			return NULL;
		}
		kti_fail(&first, err);
	}
	return first ? first : kti_error(KTI_ECORRUPT, "expected a quoted string");
}

struct kti_error *kti_format_compile(const char *text, struct kti_format_scope scope,
				     kti_print_format *pieces)
{
	struct kti_program *program = scope.constants->program;
	struct kti_type_source *types = program->types;

	/* To learn that a name in parentheses is no type takes a search of all DWARF. */
	if (program->quick_types)
		program->types = program->quick_types;

	struct kti_error *err = try_endings(text, scope, pieces);

	program->types = types;
	return err;
}

static void print_piece(struct kti_printer *printer, const struct kti_format_piece *piece)
{
	const struct kti_conversion *conversion = &piece->conversion;
	struct kti_conversion filled;

	kti_buffer_add(&printer->out, conversion->before, conversion->before_len);
	if (piece->stars[0]) {
		filled = *conversion;
		conversion = &filled;
		for (size_t i = 0; i < KTI_STARS && piece->stars[i]; i++)
			kti_conversion_star(&filled,
					    kti_node_evaluate(piece->stars[i], printer).number);
	}
	kti_printer_convert(printer, conversion,
			    piece->argument ? kti_node_evaluate(piece->argument, printer)
					    : (struct kti_datum){ 0 });
}

void kti_format_print(struct kti_printer *printer, const kti_print_format *pieces, size_t skipped)
{
	for (size_t i = skipped; i < pieces->count; i++)
		print_piece(printer, &pieces->items[i]);
}
