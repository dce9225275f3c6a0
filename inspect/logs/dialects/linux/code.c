#include "inspect/logs/dialects/linux/code.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/base/match.h"

#define MAX_BYTES 128

void kti_oops_code(const char *text, struct kti_logged *report, struct kti_arena *arena)
{
	uint8_t bytes[MAX_BYTES];
	size_t len = 0, width = 0, mark = SIZE_MAX;

	while (report->arch && *(text = kti_skip_spaces(text))) {
		bool is_marked = *text == '<' || *text == '(';
		size_t digits = strspn(text + is_marked, "0123456789abcdef");
		const char *end = text + is_marked + digits;

		/* A word that the kernel could not read is shown as Xs or as ?s. */
		if (!len && (*text == 'X' || *text == '?')) {
			text += strspn(text, "X?");
			continue;
		}
		width = width ? width : digits / 2;
		if ((digits != 2 && digits != 4 && digits != 8) || digits != 2 * width ||
		    len + width > sizeof(bytes) || (is_marked && *end != '>' && *end != ')'))
			break;
		if (is_marked && mark != SIZE_MAX)
			return;
		mark = is_marked ? len : mark;
		kti_encode(bytes + len, strtoull(text + is_marked, NULL, 16), width,
			   report->arch->big_endian);
		len += width;
		text = end + is_marked;
	}
	/* Narrower units are of another instruction set, such as Thumb. */
	if (mark == SIZE_MAX || width < report->arch->code_alignment)
		return;
	report->panic.code.mark = mark;
	report->panic.code.bytes =
		(struct kti_cursor){ .at = memcpy(kti_arena_alloc(arena, len, 1), bytes, len),
				     .left = len };
}
