/* Patterns for the lines that kernels print. Unlike sscanf, this is defined for any input, and it
 * never backtracks, so its time is linear. */
#ifndef KTI_MATCH_H
#define KTI_MATCH_H

#include "inspect/base/alloc.h"

struct kti_word {
	const char *at;
	size_t len;
};

struct kti_match {
	uint64_t number[6];
	struct kti_word word[4];
	const char *rest;
};

/* Whether the text begins with the pattern. Its numbers and words are stored in order.
 *
 *   a space  any number of spaces        %n  a symbol's name
 *   %d       a decimal number            %s  any text, up to what follows it in the pattern
 *   %x       a hex one, 0x or not        %$  the end of the text */
bool kti_match(const char *text, const char *pattern, struct kti_match *match);

/* The same for the first of these patterns that fits. They end with NULL. */
bool kti_match_any(const char *text, const char *const *patterns, struct kti_match *match);

/* The first place where the pattern fits, other than within an identifier, or NULL. */
const char *kti_match_within(const char *text, const char *pattern, struct kti_match *match);

bool kti_word_is(struct kti_word word, const char *text);
char *kti_word_copy(struct kti_arena *arena, struct kti_word word);

/* Whether the word is in a list that ends with NULL. An entry may begin or end with '*'. */
bool kti_word_in(struct kti_word word, const char *const *list);
bool kti_name_in(const char *name, const char *const *list);

const char *kti_skip_spaces(const char *text);

#endif
