/* A source's text: its comments, directives and macro arguments, and the places of its errors. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/match.h"
#include "inspect/base/text.h"
#include "inspect/dtrace/compiler.h"

void kti_d_blame(struct kti_compiler *c, const char *at)
{
	if (kti_d_failed(c) && !c->parser.lexer.error_at)
		c->parser.lexer.error_at = at;
}

static const struct kti_d_text *locate(const struct kti_compiler *c, const char *at, unsigned *line,
				       unsigned *column)
{
	*line = *column = 1;
	KTI_EACH(text, &c->texts) {
		size_t offset = (uintptr_t)at - (uintptr_t)text->start;

		if (offset > text->source->len)
			continue;
		for (size_t i = 0; i < offset; i++) {
			*line += text->start[i] == '\n';
			*column = text->start[i] == '\n'
					  ? 1
					  : *column + ((text->source->text[i] & 0xc0) != 0x80);
		}
		return text;
	}
	return NULL;
}

unsigned kti_d_line(const struct kti_compiler *c, const char *at)
{
	unsigned line, column;

	locate(c, at, &line, &column);
	return line;
}

struct kti_error *kti_d_take_error(struct kti_compiler *c)
{
	unsigned line, column;

	kti_d_blame(c, c->parser.lexer.at);

	const struct kti_d_text *text =
		kti_d_failed(c) ? locate(c, c->parser.lexer.error_at, &line, &column) : NULL;
	struct kti_error *err = kti_take_error(&c->q);

	c->parser.lexer.error_at = NULL;
	if (!text)
		return err;
	if (err->code == KTI_EUSAGE)
		err->code = KTI_ESCRIPT;
	return kti_error_wrap(err, "%s: line %u, column %u", text->source->name, line, column);
}

static char *blank(char *from, const char *to)
{
	for (; from < to; from++)
		*from = *from == '\n' ? '\n' : ' ';
	return from;
}

static void blank_comments(struct kti_compiler *c, char *at)
{
	while (*at) {
		const char *end = at[0] == '/' && at[1] == '*' ? strstr(at + 2, "*/") : NULL;

		if (*at == '"' || *at == '\'')
			at += kti_past_literal(at) - at;
		else if (end)
			at = blank(at, end + 2);
		else if (at[0] == '/' && at[1] == '/')
			at = blank(at, strchrnul(at, '\n'));
		else if (at[0] == '/' && at[1] == '*')
			kti_d_fail(c, at, "this comment has no end"), at += strlen(at);
		else
			at = isspace((unsigned char)*at) ? blank(at, at + 1) : at + 1;
	}
}

void kti_d_add_source(struct kti_compiler *c, const struct kti_d_source *source,
		      void (*option)(struct kti_compiler *c, const char *at, const char *text))
{
	char *start =
		memcpy(kti_arena_alloc(c->q.arena, source->len + 1, 1), source->text, source->len);
	char *at = kti_after(start, "\xef\xbb\xbf") ? blank(start, start + 3) : start;
	struct kti_match match;

	*KTI_PUSH(c->q.arena, &c->texts) = (struct kti_d_text){ source, start };
	if (strlen(start) < source->len)
		kti_d_fail(c, start + strlen(start), "there is a NUL here; a script is UTF-8 text");
	/* Some editors end a line with a lone CR. */
	for (char *cr = start; (cr = strchr(cr, '\r')); cr++)
		*cr = cr[1] == '\n' ? ' ' : '\n';
	at += strspn(at, " \t\n");
	if (kti_after(at, "#!"))
		blank(at, strchrnul(at, '\n'));
	blank_comments(c, start);
	for (; *(at += strspn(at, " \n")); at = strchrnul(at, '\n')) {
		if (*at != '#')
			continue;

		const char *line = kti_arena_text(c->q.arena, at, strcspn(at, "\n"));

		if (kti_match(line, "# pragma D option ", &match))
			option(c, at, match.rest);
		else if (!kti_match(line, "# pragma", &match) &&
			 !kti_match(line, "# ident", &match))
			kti_d_fail(c, at, "there is no preprocessor; use `inline` for a constant");
		blank(at, strchrnul(at, '\n'));
	}
}

const char *kti_d_argument(struct kti_compiler *c, const char **at, const char *otherwise)
{
	const char *start = *at - 1;
	char *end;
	uint64_t number = strtoull(*at, &end, 10);

	if (!isdigit((unsigned char)**at)) {
		kti_d_fail(c, start, "the only macros are $1, $2 and so on");
		return otherwise;
	}
	*at = end;
	if (!number)
		return c->input->sources.items->name;
	if (number <= c->input->arguments.count)
		return c->input->arguments.items[number - 1];
	if (!c->has_default_arguments)
		kti_d_fail(c, start, "macro argument $%" PRIu64 " is not defined", number);
	return otherwise;
}
