/* Network namespaces and their devices. */
#ifndef KTI_LINUX_DEVICES_H
#define KTI_LINUX_DEVICES_H

#include "inspect/os/linux/linux.h"

/* Each struct net. */
struct kti_iterator *kti_linux_net_namespaces(struct kti_query *q);
/* The number, as in /proc/PID/ns/net, of the namespace that a possible_net_t names. */
uint64_t kti_linux_net_number(struct kti_query *q, struct kti_object possible);
/* Each struct net_device, of every namespace. */
struct kti_iterator *kti_linux_net_devices(struct kti_query *q);

#endif
