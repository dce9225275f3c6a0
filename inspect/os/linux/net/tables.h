/* The sockets in the kernel's hash tables, of every network namespace. */
#ifndef KTI_LINUX_TABLES_H
#define KTI_LINUX_TABLES_H

#include "inspect/os/linux/linux.h"

/* Each yields a struct sock. A TCP socket in TCP_TIME_WAIT or TCP_NEW_SYN_RECV is smaller, and has
 * only `__sk_common` of that. TCP's listeners come before its connections. */
struct kti_iterator *kti_linux_tcp_sockets(struct kti_query *q);
struct kti_iterator *kti_linux_udp_sockets(struct kti_query *q);
struct kti_iterator *kti_linux_unix_sockets(struct kti_query *q);

#endif
