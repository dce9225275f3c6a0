#include "inspect/lang/lexer.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/lang/operator.h"

#define SHOWN_TOKEN 24

typedef KTI_VECTOR(char) characters;

const char *kti_lex_next(struct kti_lexer *lexer)
{
	while (*lexer->at == ' ' || *lexer->at == '\t' || *lexer->at == '\n')
		lexer->at++;
	return lexer->at;
}

static size_t token_len(struct kti_lexer *lexer)
{
	const char *at = kti_lex_next(lexer);
	size_t len = 0;

	if (!*at || lexer->q->error)
		return 0;
	while (kti_is_name_char(at[len]))
		len++;
	if (len)
		return len;
	if (at[1] == at[0] && strchr("<>&|^+-:", *at))
		return 2 + (at[2] == '=' && strchr("<>", *at));
	return 1 + (at[1] == '=' ? !!strchr("<>=!+-*/%&|^", *at) : at[0] == '-' && at[1] == '>');
}

bool kti_lex_sees(struct kti_lexer *lexer, const char *token)
{
	return *kti_lex_next(lexer) == *token && kti_after(lexer->at, token) &&
	       token_len(lexer) == strlen(token);
}

bool kti_lex_accept(struct kti_lexer *lexer, const char *token)
{
	if (!kti_lex_sees(lexer, token))
		return false;
	lexer->at += strlen(token);
	return true;
}

void kti_lex_fail(struct kti_lexer *lexer, const char *at, const char *format, ...)
{
	va_list args;

	if (lexer->q->error)
		return;
	va_start(args, format);
	char *message = kti_vformat(format, args);
	va_end(args);
	kti_raise(lexer->q, KTI_EUSAGE, "%s", message);
	lexer->error_at = at;
	free(message);
}

void kti_lex_expected(struct kti_lexer *lexer, const char *what)
{
	int len = (int)token_len(lexer);
	const char *at = lexer->at;

	if (lexer->is_script && len)
		kti_lex_fail(lexer, at, "syntax error: expected %s before \"%.*s\"", what,
			     KTI_MIN(len, SHOWN_TOKEN), at);
	else if (lexer->is_script)
		kti_lex_fail(lexer, at, "syntax error: expected %s before the end", what);
	else if (len)
		kti_lex_fail(lexer, at, "expected %s before \"%s\"", what, at);
	else
		kti_lex_fail(lexer, at, "expected %s at the end of the expression", what);
}

void kti_lex_expect(struct kti_lexer *lexer, const char *token)
{
	if (!kti_lex_accept(lexer, token))
		kti_lex_expected(lexer, lexer->is_script
						? kti_arena_format(lexer->q->arena, "\"%s\"", token)
						: token);
}

const char *kti_lex_name(struct kti_lexer *lexer)
{
	size_t len = token_len(lexer);

	if (!len || !kti_is_name_char(*lexer->at) || isdigit((unsigned char)*lexer->at))
		return NULL;
	lexer->at += len;
	return kti_arena_text(lexer->q->arena, lexer->at - len, len);
}

const char *kti_past_scoped_name(const char *at)
{
	while (kti_is_name_char(*at) || (kti_after(at, "::") && kti_is_name_char(at[2])))
		at += *at == ':' ? 2 : 1;
	return at;
}

const char *kti_lex_scoped_name(struct kti_lexer *lexer)
{
	const char *start = kti_lex_next(lexer), *name = kti_lex_name(lexer);

	if (!name || !kti_after(lexer->at, "::"))
		return name;
	lexer->at = kti_past_scoped_name(start);
	return kti_arena_text(lexer->q->arena, start, (size_t)(lexer->at - start));
}

const char *kti_lex_need_name(struct kti_lexer *lexer, const char *what)
{
	const char *name = kti_lex_name(lexer);

	if (!name)
		kti_lex_expected(lexer, what);
	return name ? name : "";
}

const char *kti_past_literal(const char *at)
{
	for (char quote = *at++; *at && *at != '\n'; at++) {
		if (*at == quote)
			return at + 1;
		at += *at == '\\' && at[1];
	}
	return at;
}

/* Decode what follows a backslash. False, with nothing consumed, if C has no such escape. */
static bool take_escape(const char **at, char *meaning)
{
	static const char letters[] = "abfnrtv\\'\"?", meanings[] = "\a\b\f\n\r\t\v\\'\"?";
	const char *letter = strchr(letters, **at);
	bool is_hex = **at == 'x' && isxdigit((unsigned char)(*at)[1]);
	char digits[4] = { 0 }, *end;

	if (letter) {
		*meaning = meanings[letter - letters];
		++*at;
		return true;
	}
	if (!is_hex && (**at < '0' || **at > '7'))
		return false;
	*at += is_hex;
	memcpy(digits, *at, strnlen(*at, is_hex ? 2 : 3));
	*meaning = (char)strtoul(digits, &end, is_hex ? 16 : 8);
	*at += end - digits;
	return true;
}

/* Append the characters of the literal that begins at the lexer's place. */
static void take_literal(struct kti_lexer *lexer, characters *text)
{
	const char *start = lexer->at, *at = start + 1;

	while (*at && *at != *start && !(*at == '\n' && lexer->is_script)) {
		char next = *at++;

		if (next == '\\' && *at == '\n') {
			at++;
			continue;
		}
		if (next == '\\' && *at && !take_escape(&at, &next)) {
			if (!lexer->is_script)
				kti_lex_fail(lexer, at, "\\%c is no escape in C", *at);
			next = *at++;
		}
		*KTI_PUSH(lexer->q->arena, text) = next;
	}
	if (*at != *start)
		kti_lex_fail(lexer, start, "syntax error: this literal has no end");
	lexer->at = at + (*at == *start);
}

const char *kti_lex_string(struct kti_lexer *lexer, size_t *len)
{
	characters text = { 0 };

	if (!kti_lex_sees(lexer, "\""))
		return NULL;
	while (kti_lex_sees(lexer, "\""))
		take_literal(lexer, &text);
	*len = text.count;
	KTI_PUSH(lexer->q->arena, &text);
	return text.items;
}

static struct kti_object take_character(struct kti_lexer *lexer)
{
	const char *start = lexer->at;
	characters text = { 0 };

	take_literal(lexer, &text);
	if (text.count != 1)
		kti_lex_fail(lexer, start, "a string takes double quotes");
	return kti_op_integer(lexer->q, text.count ? (unsigned char)*text.items : 0, 4, true);
}

static struct kti_object take_integer(struct kti_lexer *lexer, size_t len)
{
	const char *at = lexer->at;
	char *suffix;

	errno = 0;

	uint64_t value = strtoull(at, &suffix, 0);
	size_t suffix_len = len - (size_t)(suffix - at), longs = 0;

	if (errno || strspn(suffix, "uUlL") < suffix_len)
		kti_lex_fail(lexer, at, "%.*s is not a 64-bit integer", (int)len, at);
	for (size_t i = 0; i < suffix_len; i++)
		longs += suffix[i] == 'l' || suffix[i] == 'L';

	bool is_unsigned = longs < suffix_len;
	bool is_wide = longs > 1 || (longs && lexer->q->program->arch->word_size == 8) ||
		       value > (is_unsigned || *at == '0' ? UINT32_MAX : INT32_MAX);

	lexer->at += len;
	return kti_op_integer(lexer->q, value, is_wide ? 8 : 4,
			      !is_unsigned && value <= (is_wide ? INT64_MAX : INT32_MAX));
}

bool kti_lex_number(struct kti_lexer *lexer, struct kti_object *number)
{
	size_t len = token_len(lexer);

	if (!len || (*lexer->at != '\'' && !isdigit((unsigned char)*lexer->at)))
		return false;
	*number = *lexer->at == '\'' ? take_character(lexer) : take_integer(lexer, len);
	return true;
}
