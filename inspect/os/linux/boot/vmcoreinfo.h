/* VMCOREINFO: lines of KEY=VALUE that the kernel keeps for dump tools. */
#ifndef KTI_LINUX_VMCOREINFO_H
#define KTI_LINUX_VMCOREINFO_H

#include "inspect/os/linux/linux.h"

/* The values of SYMBOL(name) and of KIND(name). A missing key is an error. */
uint64_t kti_vmcoreinfo_symbol(struct kti_query *q, const char *name);
uint64_t kti_vmcoreinfo_layout(struct kti_query *q, const char *kind, const char *name);

/* The value of a key, or NULL. */
const char *kti_vmcoreinfo_text(struct kti_cursor info, const char *key, struct kti_arena *arena);
/* False, with *value left alone, if the key is missing or is no number. */
bool kti_vmcoreinfo_number(struct kti_cursor info, const char *key, int base, uint64_t *value);

#endif
