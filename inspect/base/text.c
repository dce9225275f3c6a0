#include "inspect/base/text.h"

#include <inttypes.h>
#include <string.h>

const char *kti_after(const char *text, const char *prefix)
{
	size_t len = strlen(prefix);

	return strncmp(text, prefix, len) ? NULL : text + len;
}

bool kti_starts_with_any(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (kti_after(text, *prefixes))
			return true;
	return false;
}

size_t kti_utf8_decode(const void *bytes, size_t len, uint32_t *character)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *byte = bytes;
	size_t size = *byte < 0x80 ? 1 : *byte < 0xc0 ? 0 : *byte < 0xe0 ? 2 : *byte < 0xf0 ? 3 : 4;

	if (!size || size > len || *byte >= 0xf8)
		return 0;
	*character = size == 1 ? *byte : *byte & (0x7fU >> size);
	for (size_t i = 1; i < size; i++) {
		if ((byte[i] & 0xc0) != 0x80)
			return 0;
		*character = *character << 6 | (byte[i] & 0x3f);
	}
	if (*character < least[size] || *character > 0x10ffff || (*character & ~0x7ffU) == 0xd800)
		return 0;
	return size;
}

/* Eight bytes at once: one below the range borrows, and one above it has or gains a top bit. */
static bool is_printable(const char *eight)
{
	const uint64_t ones = 0x0101010101010101;
	uint64_t word;

	memcpy(&word, eight, sizeof(word));
	return !(((word - ' ' * ones) | (word + ones) | word) & 0x80 * ones);
}

size_t kti_printable_len(const char *text, size_t len)
{
	size_t done = 0;

	while (len - done >= sizeof(uint64_t) && is_printable(text + done))
		done += sizeof(uint64_t);
	if (done + sizeof(uint64_t) > len && done && is_printable(text + len - sizeof(uint64_t)))
		return len;
	while (done < len && text[done] >= ' ' && text[done] <= '~')
		done++;
	return done;
}

bool kti_is_name_char(char c)
{
	return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || (c >= '0' && c <= '9') || c == '_';
}

bool kti_is_control(uint32_t character)
{
	/* The last two ranges are line separators, and the marks that reorder text. */
	return character < ' ' || (character >= 0x7f && character < 0xa0) ||
	       (character >= 0x2028 && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

size_t kti_edit_distance(const char *a, const char *b)
{
	size_t row[64 + 1], a_len = strnlen(a, 64), b_len = strnlen(b, 64);

	for (size_t j = 0; j <= b_len; j++)
		row[j] = j;
	for (size_t i = 0; i < a_len; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= b_len; j++) {
			size_t changed = diagonal + (a[i] != b[j - 1]);

			diagonal = row[j];
			row[j] = KTI_MIN(changed, KTI_MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[b_len];
}

const char *kti_bytes_text(struct kti_arena *arena, uint64_t bytes)
{
	double amount = (double)bytes / 1024;
	const char *prefix = "KMGTPE";

	if (bytes < 1024)
		return kti_arena_format(arena, "%" PRIu64 " B", bytes);
	for (; amount >= 1023.95; prefix++)
		amount /= 1024;
	return kti_arena_format(arena, "%.1f %ciB", amount, *prefix);
}

char *kti_join(struct kti_arena *arena, const char *const *words, size_t count, const char *between)
{
	size_t size = 1;

	for (size_t i = 0; i < count; i++)
		size += strlen(between) + strlen(words[i]);

	char *text = kti_arena_alloc(arena, size, 1), *end = text;

	for (size_t i = 0; i < count; i++)
		end = stpcpy(stpcpy(end, i ? between : ""), words[i]);
	return text;
}
