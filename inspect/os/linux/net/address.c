#include "inspect/os/linux/net/address.h"

#include <arpa/inet.h>

const char *kti_linux_ip_text(struct kti_query *q, struct kti_arena *arena, struct kti_object ip)
{
	bool is_ipv6 = kti_type_is_record(ip.type);
	struct kti_cursor bytes =
		kti_read_from(q, ip, is_ipv6 ? sizeof(struct in6_addr) : sizeof(struct in_addr));
	char text[INET6_ADDRSTRLEN] = "";

	if (!q->error)
		inet_ntop(is_ipv6 ? AF_INET6 : AF_INET, bytes.at, text, sizeof(text));
	return kti_arena_text(arena, text, sizeof(text));
}
