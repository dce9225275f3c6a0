/* A host that has secrets of its own, as Linux has, defines KT_GUARDED and supplies these. */
#ifndef KT_STUB_GUARD_H
#define KT_STUB_GUARD_H

#include <kt/base.h>

#define KT_HIDDEN_POINTER_SIZE 24

#ifdef KT_GUARDED
/* The string, if it can be read as far as its NUL or the limit. Otherwise a text that says so. */
const char *kt_guard_string(const char *text, size_t limit);

/* Spell a pointer for %p, with a NUL, and return whether that was done. */
bool kt_guard_pointer(uint64_t pointer, char text[KT_HIDDEN_POINTER_SIZE]);
#else
#define kt_guard_string(text, limit) (text)
#define kt_guard_pointer(pointer, text) false
#endif

#endif
