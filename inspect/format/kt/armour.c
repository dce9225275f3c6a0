#include "inspect/format/kt/armour.h"

#include <kt/abi/armour.h>
#include <kt/abi/core.h>
#include <kt/abi/record.h>
#include <string.h>

#define ESCAPE 0x1b
#define MAX_PIECES 4
#define MAX_PIECE 512

static const char alphabet[] = KT_ARMOUR_ALPHABET;

struct line {
	unsigned id, number;
	uint8_t data[KT_ARMOUR_DATA_SIZE];
};

struct assembly {
	unsigned id;
	KTI_VECTOR(struct line) lines;
};

/* The next character, less what terminals, mailers and editors put between a line's own. Skipping
 * NULs also reads UTF-16, in either byte order. */
static int next_char(struct kti_cursor *text)
{
	for (bool in_escape = false; text->left;) {
		int c = (int)kti_take(text, 1);

		if (in_escape)
			in_escape = c < 0x40 || c == '[';
		else if (c == ESCAPE)
			in_escape = true;
		else if (c > ' ' && c < 0x7f && c != '\\' && c != '"')
			return c;
	}
	return 0;
}

static bool is_digit(int c)
{
	return c && strchr(alphabet, c);
}

/* Gather a line's digits, skipping any blanks and newlines among them. */
static bool gather_all(struct kti_cursor text, char digits[KT_ARMOUR_DIGITS])
{
	for (size_t i = 0; i < KT_ARMOUR_DIGITS; i++)
		if (!is_digit(digits[i] = (char)next_char(&text)))
			return false;
	return true;
}

/* The digits of a wrapped line. Each piece may have a prefix, so only the last run on a line
 * counts, and together they must be exactly enough. */
static bool gather_pieces(struct kti_cursor text, char digits[KT_ARMOUR_DIGITS])
{
	size_t count = 0;

	for (int pieces = 0; pieces < MAX_PIECES && count < KT_ARMOUR_DIGITS; pieces++) {
		const uint8_t *end = memchr(text.at, '\n', KTI_MIN(text.left, MAX_PIECE)), *start;

		if (!(start = end))
			return false;
		while (start > text.at && !is_digit(start[-1]))
			start--;

		size_t len = 0;

		for (; start > text.at && is_digit(start[-1]); start--)
			len++;
		if ((!pieces && start > text.at) || count + len > KT_ARMOUR_DIGITS)
			return false;
		memcpy(digits + count, start, len);
		count += len;
		kti_take_bytes(&text, (size_t)(end + 1 - text.at));
	}
	return count == KT_ARMOUR_DIGITS;
}

static bool decode(struct kti_cursor text, const char *mark, uint8_t raw[KT_ARMOUR_RAW_SIZE])
{
	char digits[KT_ARMOUR_DIGITS];
	uint32_t bits = 0;

	for (; *mark; mark++)
		if (next_char(&text) != *mark)
			return false;
	if (!gather_pieces(text, digits) && !gather_all(text, digits))
		return false;
	for (size_t i = 0, out = 0; i < KT_ARMOUR_DIGITS; i++) {
		bits = bits << 6 | (uint32_t)(strchr(alphabet, digits[i]) - alphabet);
		if (i % 4)
			raw[out++] = (uint8_t)(bits >> (6 - i % 4 * 2));
	}
	return true;
}

static bool decode_line(struct kti_cursor text, struct line *line)
{
	uint8_t raw[KT_ARMOUR_RAW_SIZE];

	if (!decode(text, KT_ARMOUR_MARK, raw))
		return false;
	line->id = (unsigned)kti_decode(raw, 2, false);
	line->number = (unsigned)kti_decode(raw + 2, 2, false);
	memcpy(line->data, raw + 4, sizeof(line->data));
	return kt_crc32(0, raw, sizeof(raw) - 4) == kti_decode(raw + sizeof(raw) - 4, 4, false);
}

static struct kti_armoured assemble(struct kti_arena *arena, const struct assembly *assembly)
{
	size_t count = 0;

	KTI_EACH(line, &assembly->lines)
		count = KTI_MAX(count, line->number + 1);

	uint8_t *bytes = kti_arena_alloc(arena, count, KT_ARMOUR_DATA_SIZE);
	bool *seen = kti_arena_alloc(arena, count, sizeof(*seen));
	struct kti_armoured record = { { .at = bytes, .left = count * KT_ARMOUR_DATA_SIZE },
				       count,
				       assembly->id };

	KTI_EACH(line, &assembly->lines) {
		memcpy(bytes + (size_t)line->number * KT_ARMOUR_DATA_SIZE, line->data,
		       sizeof(line->data));
		record.lost_lines -= !seen[line->number];
		seen[line->number] = true;
	}
	return record;
}

/* A record's lines are a run with one id. Repeats do no harm, so two consoles may share a log. */
void kti_armour_extract(struct kti_arena *arena, struct kti_cursor text, kti_armoured_list *found)
{
	KTI_VECTOR(struct assembly) assemblies = { 0 };

	for (const uint8_t *at; text.left && (at = memchr(text.at, KT_ARMOUR_MARK[0], text.left));
	     kti_take(&text, 1)) {
		struct line line;

		kti_take_bytes(&text, (size_t)(at - text.at));
		if (!decode_line(text, &line))
			continue;
		if (!assemblies.count || KTI_LAST(&assemblies)->id != line.id)
			KTI_PUSH(arena, &assemblies)->id = line.id;
		*KTI_PUSH(arena, &KTI_LAST(&assemblies)->lines) = line;
	}
	KTI_EACH(assembly, &assemblies)
		*KTI_PUSH(arena, found) = assemble(arena, assembly);
}

struct kti_cursor kti_armour_extract_core(struct kti_arena *arena, struct kti_cursor text)
{
	KTI_VECTOR(struct raw { uint8_t bytes[KT_ARMOUR_RAW_SIZE]; }) lines = { 0 };

	for (const uint8_t *at; text.left && (at = memchr(text.at, KT_CORE_MARK[0], text.left));
	     kti_take(&text, 1)) {
		struct raw line;

		kti_take_bytes(&text, (size_t)(at - text.at));
		if (decode(text, KT_CORE_MARK, line.bytes))
			*KTI_PUSH(arena, &lines) = line;
	}
	return (struct kti_cursor){ .at = (const uint8_t *)lines.items,
				    .left = lines.count * sizeof(struct raw) };
}
