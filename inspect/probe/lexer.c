/* A source's text: its comments, directives and tokens, and the places of its errors. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/match.h"
#include "inspect/base/text.h"
#include "inspect/probe/compiler.h"

#define SHOWN_TOKEN 24

void kti_d_fail(struct kti_compiler *c, const char *at, const char *format, ...)
{
	va_list args;

	if (kti_d_failed(c))
		return;
	va_start(args, format);
	char *message = kti_vformat(format, args);
	va_end(args);
	c->parser.eval.err = kti_error(KTI_EUSAGE, "%s", message);
	c->error_at = at;
	free(message);
}

bool kti_d_failed(const struct kti_compiler *c)
{
	return c->parser.eval.err;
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
	struct kti_error *err = c->parser.eval.err;
	unsigned line, column;
	const struct kti_d_text *text =
		err ? locate(c, c->error_at ? c->error_at : c->parser.at, &line, &column) : NULL;

	c->parser.eval.err = NULL;
	c->error_at = NULL;
	if (!text)
		return err;
	if (err->code == KTI_EUSAGE)
		err->code = KTI_ESCRIPT;
	/* The parser of types quotes all that follows. */
	err->message[strcspn(err->message, "\n")] = '\0';
	return kti_error_wrap(err, "%s: line %u, column %u", text->source->name, line, column);
}

const char *kti_d_past_quoted(const char *at)
{
	for (char quote = *at++; *at && *at != '\n'; at++) {
		if (*at == quote)
			return at + 1;
		at += *at == '\\' && at[1];
	}
	return at;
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
			at += kti_d_past_quoted(at) - at;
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
		memcpy(kti_arena_alloc(c->arena, source->len + 1, 1), source->text, source->len);
	char *at = kti_after(start, "\xef\xbb\xbf") ? blank(start, start + 3) : start;
	struct kti_match match;

	*KTI_PUSH(c->arena, &c->texts) = (struct kti_d_text){ source, start };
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

		const char *line = kti_arena_text(c->arena, at, strcspn(at, "\n"));

		if (kti_match(line, "# pragma D option ", &match))
			option(c, at, match.rest);
		else if (!kti_match(line, "# pragma", &match) &&
			 !kti_match(line, "# ident", &match))
			kti_d_fail(c, at, "there is no preprocessor; use `inline` for a constant");
		blank(at, strchrnul(at, '\n'));
	}
}

const char *kti_d_next(struct kti_compiler *c)
{
	kti_parser_at_end(&c->parser);
	return c->parser.at;
}

static size_t token_len(struct kti_compiler *c)
{
	static const char *const triples[] = { "<<=", ">>=", NULL };
	static const char *const pairs[] = {
		"->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "^^", "++",
		"--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", NULL
	};
	const char *at = kti_d_next(c);
	size_t len = 0;

	if (!*at || kti_d_failed(c))
		return 0;
	while (kti_is_name_char(at[len]))
		len++;
	if (len || !at[1] || !strchr("<>=&|^+-", at[1]))
		return len ? len : 1;
	return kti_starts_with_any(at, triples) ? 3 : kti_starts_with_any(at, pairs) ? 2 : 1;
}

bool kti_d_sees(struct kti_compiler *c, const char *token)
{
	return kti_after(kti_d_next(c), token) && token_len(c) == strlen(token);
}

bool kti_d_accept(struct kti_compiler *c, const char *token)
{
	bool sees = kti_d_sees(c, token);

	c->parser.at += sees ? strlen(token) : 0;
	return sees;
}

void kti_d_expected(struct kti_compiler *c, const char *what)
{
	int len = (int)token_len(c);

	if (len)
		kti_d_fail(c, c->parser.at, "syntax error: expected %s before \"%.*s\"", what,
			   KTI_MIN(len, SHOWN_TOKEN), c->parser.at);
	else
		kti_d_fail(c, c->parser.at, "syntax error: expected %s before the end", what);
}

void kti_d_expect(struct kti_compiler *c, const char *token)
{
	if (!kti_d_accept(c, token))
		kti_d_expected(c, kti_arena_format(c->arena, "\"%s\"", token));
}

const char *kti_d_name(struct kti_compiler *c)
{
	const char *name = kti_parser_name(&c->parser);

	if (!name)
		kti_d_expected(c, "a name");
	return name ? name : "";
}

static char take_escape(const char **at)
{
	static const char letters[] = "abfnrtv", meanings[] = "\a\b\f\n\r\t\v";
	const char *letter = strchr(letters, **at);
	bool is_hex = **at == 'x' && isxdigit((unsigned char)(*at)[1]);
	char digits[4] = { 0 }, *end;

	if (letter)
		return ++*at, meanings[letter - letters];
	if (!is_hex && (**at < '0' || **at > '7'))
		return *(*at)++;
	*at += is_hex;
	memcpy(digits, *at, strnlen(*at, is_hex ? 2 : 3));

	char value = (char)strtoul(digits, &end, is_hex ? 16 : 8);

	*at += end - digits;
	return value;
}

const char *kti_d_quoted(struct kti_compiler *c, char quote)
{
	const char *start = kti_d_next(c), *at = start + 1;

	if (*start != quote || kti_d_failed(c))
		return NULL;

	const char *end = kti_d_past_quoted(start);
	char *text = kti_arena_alloc(c->arena, (size_t)(end - start), 1), *out = text;

	while (at < end && *at != quote) {
		char next = *at++;

		if (next == '\\' && *at == '\n')
			at++;
		else
			*out++ = (char)(next == '\\' && *at ? take_escape(&at) : next);
	}
	if (at >= end)
		kti_d_fail(c, start, "syntax error: this literal has no end");
	c->parser.at = end;
	return text;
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
