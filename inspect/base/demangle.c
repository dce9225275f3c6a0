#include "inspect/base/demangle.h"

#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "inspect/base/text.h"

#define MAX_NAME 1024

struct name {
	char text[MAX_NAME];
	size_t len;
	jmp_buf too_long;
};

/* A short symbol can expand without end, and a longjmp is the only way to stop libiberty. */
static void append(const char *piece, size_t len, void *arg)
{
	struct name *name = arg;

	if (len > sizeof(name->text) - name->len)
		longjmp(name->too_long, 1);
	memcpy(name->text + name->len, piece, len);
	name->len += len;
}

static bool demangle(const char *symbol, bool is_rust, struct name *name)
{
	if (setjmp(name->too_long))
		return false;
	name->len = 0;
	return is_rust ? rust_demangle_callback(symbol, 0, append, name)
		       : cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI, append, name);
}

/* Rust's older form is C++'s with a hash for its last part, and may have dots before that. Returns
 * its length, or 0. */
static size_t legacy_rust_len(const char *symbol)
{
	const size_t digits = 16;

	for (const char *at = symbol; (at = strstr(at, "17h")); at++)
		if (strspn(at + 3, "0123456789abcdef") == digits && at[3 + digits] == 'E')
			return (size_t)(at - symbol) + 3 + digits + 1;
	return 0;
}

const char *kti_demangle(const char *symbol, struct kti_arena *arena)
{
	if (!kti_is_mangled(symbol))
		return symbol;

	size_t legacy_len = legacy_rust_len(symbol),
	       len = legacy_len ? legacy_len : strcspn(symbol, ".");
	struct name name = { .len = 0 };

	if (len > MAX_NAME ||
	    !demangle(kti_arena_text(arena, symbol, len), legacy_len || symbol[1] == 'R', &name))
		return symbol;
	return kti_arena_format(arena, "%.*s%s", (int)name.len, name.text, symbol + len);
}

const char *kti_plain_name(const char *demangled, struct kti_arena *arena)
{
	static const char *const unwritten[] = {
		"(anonymous namespace)::", " const", " volatile", " &&", " &", NULL
	};
	char *plain = kti_arena_text(arena, demangled, strlen(demangled)), *out = plain;
	unsigned depth = 0;

	for (const char *at = demangled; *at;) {
		const char *const *word = unwritten;

		while (*word && !kti_after(at, *word))
			word++;
		if (*word) {
			at += strlen(*word);
			continue;
		}
		depth += *at == '(' || *at == '[';
		if (!depth)
			*out++ = *at;
		depth -= depth && (*at == ')' || *at == ']');
		at++;
	}
	*out = '\0';
	return plain;
}
