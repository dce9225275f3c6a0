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

/* A short symbol can stand for an endless name, and a demangler has no other way to be stopped. */
static void append(const char *piece, size_t len, void *arg)
{
	struct name *name = arg;

	if (len > sizeof(name->text) - name->len)
		longjmp(name->too_long, 1);
	memcpy(name->text + name->len, piece, len);
	name->len += len;
}

static bool demangle(const char *symbol, struct name *name)
{
	if (setjmp(name->too_long))
		return false;
	if (kti_after(symbol, "_R"))
		return rust_demangle_callback(symbol, 0, append, name);
	return cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI, append, name);
}

const char *kti_demangle(const char *symbol, struct kti_arena *arena)
{
	size_t len = strcspn(symbol, ".");
	struct name name = { .len = 0 };

	if (!(kti_after(symbol, "_Z") || kti_after(symbol, "_R")) || len > MAX_NAME ||
	    !demangle(kti_arena_text(arena, symbol, len), &name))
		return symbol;
	return kti_arena_format(arena, "%.*s%s", (int)name.len, name.text, symbol + len);
}
