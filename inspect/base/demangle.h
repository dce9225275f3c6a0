/* C++ and Rust names. */
#ifndef KTI_DEMANGLE_H
#define KTI_DEMANGLE_H

#include "inspect/base/alloc.h"

/* The name as it was declared, with any suffix such as .cold.1; or else the symbol as it is. */
const char *kti_demangle(const char *symbol, struct kti_arena *arena);

#endif
