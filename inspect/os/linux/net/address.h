/* Network addresses as people write them. */
#ifndef KTI_LINUX_ADDRESS_H
#define KTI_LINUX_ADDRESS_H

#include "inspect/debug/object/object.h"

/* A __be32 or a struct in6_addr, as in "192.0.2.7" or "2001:db8::7". */
const char *kti_linux_ip_text(struct kti_query *q, struct kti_arena *arena, struct kti_object ip);

#endif
