#include "inspect/os/linux/net/devices.h"

struct kti_iterator *kti_linux_net_namespaces(struct kti_query *q)
{
	return kti_list(q, kti_global(q, "net_namespace_list", "struct list_head"), "net", "list");
}

/* Without CONFIG_NET_NS there is only the first. */
uint64_t kti_linux_net_number(struct kti_query *q, struct kti_object possible)
{
	return kti_read(q,
			kti_has(possible, "net") ? kti_follow(q, possible, "net")
						 : kti_global(q, "init_net", "struct net"),
			"ns.inum");
}

static struct kti_iterator *devices_of(struct kti_query *q, struct kti_object net)
{
	return kti_list(q, kti_member(q, net, "dev_base_head"), "net_device", "dev_list");
}

struct kti_iterator *kti_linux_net_devices(struct kti_query *q)
{
	return kti_nested(q, kti_linux_net_namespaces(q), devices_of);
}

const struct kti_subject kti_linux_net_devices_subject = {
	.walkers = KTI_WALKERS({ .name = "netdev",
				 .summary = "network devices, of every namespace",
				 .yields = "net_device",
				 .brief = "ifindex name",
				 .all = kti_linux_net_devices }),
};
