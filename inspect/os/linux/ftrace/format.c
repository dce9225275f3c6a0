#include "inspect/os/linux/ftrace/format.h"

#define MAX_ENDINGS 16

static const struct kti_node *take_argument(struct kti_parser *parser,
					    struct kti_format_compiler *compiler)
{
	kti_lex_expect(&parser->lexer, ",");
	return kti_compile(compiler, kti_parse_expression(parser));
}

static struct kti_error *compile(const char *format, const char *arguments,
				 struct kti_format_scope scope, kti_print_format *pieces)
{
	struct kti_query q = kti_query_of(scope.constants->program, scope.constants->arena);
	struct kti_parser parser = { { .q = &q, .at = arguments }, .dialect = &kti_format_dialect };
	struct kti_format_compiler compiler = { .q = &q, .scope = scope };
	struct kti_format_piece piece;

	pieces->count = 0;
	do {
		piece = (struct kti_format_piece){ 0 };
		if (!kti_conversion_take(&format, &piece.conversion))
			kti_lex_expected(&parser.lexer, "a valid conversion");

		size_t stars = (size_t)(piece.conversion.spec.width == KT_SPEC_STAR) +
			       (piece.conversion.spec.precision == KT_SPEC_STAR);

		for (size_t i = 0; i < stars; i++)
			piece.stars[i] = take_argument(&parser, &compiler);
		if (piece.conversion.spec.conversion && piece.conversion.spec.conversion != '%')
			piece.argument = take_argument(&parser, &compiler);
		*KTI_PUSH(q.arena, pieces) = piece;
	} while (piece.conversion.spec.conversion && !q.error);
	kti_lex_accept(&parser.lexer, ",");
	if (*kti_lex_next(&parser.lexer))
		kti_lex_expected(&parser.lexer, "the end");
	return kti_take_error(&q);
}

/* The kernel does not escape the quotes within a format, so each is tried as its end. */
struct kti_error *kti_format_compile(const char *text, struct kti_format_scope scope,
				     kti_print_format *pieces)
{
	struct kti_arena *arena = scope.constants->arena;
	struct kti_error *first = NULL;
	size_t tries = 0;

	for (const char *end = text;
	     *text == '"' && tries < MAX_ENDINGS && (end = strchr(end + 1, '"'));) {
		if (end[1] && end[1] != ',')
			continue;
		tries++;

		struct kti_error *err =
			compile(kti_arena_text(arena, text + 1, (size_t)(end - text - 1)), end + 1,
				scope, pieces);

		if (!err) {
			kti_error_free(first);
			return NULL;
		}
		kti_fail(&first, err);
	}
	return first ? first : kti_error(KTI_ECORRUPT, "expected a quoted string");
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
					    : (struct kti_format_value){ 0 });
}

void kti_format_print(struct kti_printer *printer, const kti_print_format *pieces, size_t skipped)
{
	for (size_t i = skipped; i < pieces->count; i++)
		print_piece(printer, &pieces->items[i]);
}
