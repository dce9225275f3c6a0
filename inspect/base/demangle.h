/* C++ and Rust names. */
#ifndef KTI_DEMANGLE_H
#define KTI_DEMANGLE_H

#include "inspect/base/alloc.h"

/* Judges by the symbol's prefix alone. */
static inline bool kti_is_mangled(const char *symbol)
{
	return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

/* The name as it was declared, with any suffix such as .cold.1; or else the symbol as it is. */
const char *kti_demangle(const char *symbol, struct kti_arena *arena);

/* The name as one types it: a::b for a::(anonymous namespace)::b[abi:cxx11](int) const. */
const char *kti_plain_name(const char *demangled, struct kti_arena *arena);

#endif
