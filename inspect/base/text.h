/* Small helpers for text. */
#ifndef KTI_TEXT_H
#define KTI_TEXT_H

#include "inspect/base/alloc.h"

/* What follows `prefix`, or NULL if the text does not begin with it. */
const char *kti_after(const char *text, const char *prefix);

/* Whether `text` begins with any of the prefixes, which end with NULL. */
bool kti_starts_with_any(const char *text, const char *const *prefixes);
#define KTI_STARTS(text, ...) kti_starts_with_any(text, (const char *const[]){ __VA_ARGS__, NULL })

char *kti_join(struct kti_arena *arena, const char *const *words, size_t count,
	       const char *between);

/* The length of the valid UTF-8 character that begins these bytes, or 0. */
size_t kti_utf8_decode(const void *bytes, size_t len, uint32_t *character);

/* Whether a terminal would act on the character, and not just show it. */
bool kti_is_control(uint32_t character);

/* How many of the first bytes are printable ASCII. */
size_t kti_printable_len(const char *text, size_t len);

/* How many characters must be added, removed or changed to make one text the other. Only the first
 * 64 of each count. */
size_t kti_edit_distance(const char *a, const char *b);

/* As in "512 B" or "1.5 MiB". */
const char *kti_bytes_text(struct kti_arena *arena, uint64_t bytes);

/* Whether the character can be part of a C identifier. */
bool kti_is_name_char(char c);

#endif
