#include "inspect/format/apple/kdebug_codes.h"

#include <ctype.h>
#include <kt/abi/trace.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"

#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The name of the code on a line, or NULL. What follows the name is a comment. */
static char *parse(char *line, uint32_t *id)
{
	char *name;
	unsigned long long number = strtoull(line, &name, 16);

	if (!isxdigit((unsigned char)*line) || number > UINT32_MAX || !strspn(name, BLANKS))
		return NULL;
	*id = KT_DEBUGID_EVENT(number);
	name += strspn(name, BLANKS);
	name[strcspn(name, BLANKS)] = '\0';
	return *name ? name : NULL;
}

struct kti_error *kti_kdebug_codes(struct kti_cursor text, struct kti_arena *arena,
				   struct kti_map *names)
{
	char *rest = kti_arena_text(arena, (const char *)text.at, text.left);
	size_t good = 0, bad = 0, first_bad = 0;

	for (size_t number = 1; *rest; number++) {
		char *line = rest, *end = line + strcspn(line, "\r\n"), *name;
		uint32_t id;

		rest = end + (kti_after(end, "\r\n") ? 2 : !!*end);
		*end = '\0';
		line += kti_after(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
		line += strspn(line, BLANKS);
		if (!*line || *line == '#')
			continue;
		if ((name = parse(line, &id))) {
			kti_map_add(names, NULL, id, name);
			good++;
		} else if (!bad++) {
			first_bad = number;
		}
	}
	if (!good)
		return kti_error(KTI_EFAILED,
				 "no line is an id in hex and then a name, in ASCII or UTF-8");
	return bad ? kti_error(
			     KTI_ECORRUPT,
			     "lines that are not an id in hex and then a name were left out: %zu, from line %zu",
			     bad, first_bad)
		   : NULL;
}
