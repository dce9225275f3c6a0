/* Global variables, as each file's constructor describes them. */
#ifndef KT_STUB_GLOBALS_H
#define KT_STUB_GLOBALS_H

#include "stub/base/base.h"

/* gcc and clang lay it out alike. */
struct kt_global {
	uintptr_t start;
	size_t size, padded_size;
	const char *name;
	uintptr_t unused[4];
};

void kt_globals_add(const struct kt_global *globals, size_t count);
void kt_globals_remove(const struct kt_global *globals, size_t count);

#endif
