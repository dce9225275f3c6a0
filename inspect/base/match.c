#include "inspect/base/match.h"

#include <string.h>

#include "inspect/base/text.h"

#define MAX_TRIES 16 /* within one line */

const char *kti_skip_spaces(const char *text)
{
	while (*text == ' ')
		text++;
	return text;
}

static unsigned digit_of(char c)
{
	if (c >= '0' && c <= '9')
		return (unsigned)(c - '0');
	return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (unsigned)((c | 0x20) - 'a' + 10) : 16;
}

static const char *take_number(const char *text, unsigned base, uint64_t *number)
{
	const char *start = base == 16 && text[0] == '0' && text[1] == 'x' ? text + 2 : text;

	*number = 0;
	for (text = start; digit_of(*text) < base; text++)
		if (__builtin_mul_overflow(*number, base, number) ||
		    __builtin_add_overflow(*number, digit_of(*text), number))
			return NULL;
	return text > start && (base == 16 || *number <= INT64_MAX) ? text : NULL;
}

/* As far as the pattern's next conversion. */
static const char *take_literal(const char *text, const char *pattern)
{
	for (; *pattern && *pattern != '%'; pattern++) {
		if (*pattern == ' ')
			text = kti_skip_spaces(text);
		else if (*text++ != *pattern)
			return NULL;
	}
	return text;
}

static const char *take_name(const char *text)
{
	const char *end = text;

	while (kti_is_name_char(*end) || *end == '.' || *end == '$')
		end++;
	return end > text ? end : NULL;
}

static const char *take_until(const char *text, const char *pattern)
{
	if (!*pattern || *pattern == '%')
		return text + strlen(text);
	while ((text = strchr(text, *pattern)) && !take_literal(text, pattern))
		text = *text == ' ' ? kti_skip_spaces(text) : text + 1;
	return text;
}

bool kti_match(const char *text, const char *pattern, struct kti_match *match)
{
	uint64_t *number = match->number;
	struct kti_word *word = match->word;

	if (*text != *pattern && *pattern > ' ' && *pattern != '%')
		return false;
	while ((text = take_literal(text, pattern)) && (pattern = strchr(pattern, '%'))) {
		const char *start = text, kind = pattern[1];

		pattern += 2;
		if (kind == 'd' || kind == 'x')
			text = take_number(text, kind == 'd' ? 10 : 16, number++);
		else if (kind == '$')
			text = *text ? NULL : text;
		else if ((text = kind == 'n' ? take_name(text) : take_until(text, pattern)))
			*word++ = (struct kti_word){ start, (size_t)(text - start) };
		if (!text)
			return false;
	}
	if (text)
		match->rest = text;
	return text;
}

bool kti_match_any(const char *text, const char *const *patterns, struct kti_match *match)
{
	for (; *patterns; patterns++)
		if (kti_match(text, *patterns, match))
			return true;
	return false;
}

const char *kti_match_within(const char *text, const char *pattern, struct kti_match *match)
{
	size_t tries = 0;

	for (const char *at = text; (at = strchr(at, *pattern)) && tries < MAX_TRIES; at++) {
		if ((at > text && kti_is_name_char(*at) && kti_is_name_char(at[-1])) ||
		    !take_literal(at, pattern))
			continue;
		if (kti_match(at, pattern, match))
			return at;
		tries++;
	}
	return NULL;
}

bool kti_word_is(struct kti_word word, const char *text)
{
	return !strncmp(word.at, text, word.len) && !text[word.len];
}

char *kti_word_copy(struct kti_arena *arena, struct kti_word word)
{
	return kti_arena_text(arena, word.at, word.len);
}

bool kti_word_in(struct kti_word word, const char *const *list)
{
	for (; *list && word.len; list++) {
		if (**list != '*' && **list != *word.at)
			continue;

		size_t len = strlen(*list) - 1;

		if (**list == '*'
			    ? word.len >= len && !memcmp(word.at + word.len - len, *list + 1, len)
		    : (*list)[len] == '*' ? word.len >= len && !memcmp(word.at, *list, len)
					  : kti_word_is(word, *list))
			return true;
	}
	return false;
}

bool kti_name_in(const char *name, const char *const *list)
{
	return name && kti_word_in((struct kti_word){ name, strlen(name) }, list);
}
