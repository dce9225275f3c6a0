/* Enums by their tag, for enumerators that a kernel may lack. To find that one is missing,
 * kti_constant would search all of the kernel's types. */
#ifndef KTI_LINUX_ENUMS_H
#define KTI_LINUX_ENUMS_H

#include "inspect/debug/object/object.h"

/* With its `enumerators` loaded. If there is no such enum, a type that has none. */
struct kti_type *kti_linux_enum(struct kti_query *q, const char *tag);
/* NULL if the enum lacks it. */
const struct kti_enumerator *kti_linux_enumerator(const struct kti_type *type, const char *name);
/* The name that a value has in an enum, in lower case and without `prefix`: "xdp" for
 * BPF_PROG_TYPE_XDP. If no enumerator with that prefix has the value, its digits. */
const char *kti_linux_enum_word(struct kti_query *q, struct kti_arena *arena, struct kti_type *type,
				uint64_t value, const char *prefix);

#endif
