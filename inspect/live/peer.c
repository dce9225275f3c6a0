#include "inspect/live/peer.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

/* After libc's, whose definitions these would repeat. */
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static void put_end(const union address *end, __be32 address[4], __be16 *port)
{
	bool is_v4 = end->any.sa_family == AF_INET;

	*port = is_v4 ? end->v4.sin_port : end->v6.sin6_port;
	if (is_v4)
		*address = end->v4.sin_addr.s_addr;
	else
		memcpy(address, &end->v6.sin6_addr, sizeof(end->v6.sin6_addr));
}

/* TCP has no SO_PEERCRED, but sock_diag finds the peer's own socket by its two ends. */
static bool find_owner(const union address *peer, const union address *own, uid_t *owner)
{
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} request = {
		{ sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0 },
		{ .sdiag_family = (uint8_t)peer->any.sa_family,
		  .sdiag_protocol = IPPROTO_TCP,
		  .id = { .idiag_if = peer->any.sa_family == AF_INET ? 0 : peer->v6.sin6_scope_id,
			  .idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } } },
	};
	struct {
		struct nlmsghdr header;
		struct inet_diag_msg body;
	} reply = { 0 };
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

	if (fd < 0)
		return false;
	put_end(peer, request.body.id.idiag_src, &request.body.id.idiag_sport);
	put_end(own, request.body.id.idiag_dst, &request.body.id.idiag_dport);

	bool has_reply = send(fd, &request, sizeof(request), 0) == sizeof(request) &&
			 recv(fd, &reply, sizeof(reply), MSG_DONTWAIT) == sizeof(reply);

	close(fd);
	*owner = reply.body.idiag_uid;
	/* The lookup falls back on a listener, and a socket that was closed seems to be root's. */
	return has_reply && reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
	       reply.body.id.idiag_dport == request.body.id.idiag_dport && reply.body.idiag_inode;
}

/* Only this machine's own addresses can be bound. */
static bool is_elsewhere(union address peer)
{
	int fd = socket(peer.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return false;
	peer.v4.sin_port = 0; /* sin6_port is at the same offset */

	bool is_foreign = bind(fd, &peer.any, sizeof(peer)) && errno == EADDRNOTAVAIL;

	close(fd);
	return is_foreign;
}

bool kti_peer_is_another_user(int fd)
{
	union address own = { 0 }, peer = { 0 };
	struct ucred who;

	if (getsockname(fd, &own.any, &(socklen_t){ sizeof(own) }) ||
	    getpeername(fd, &peer.any, &(socklen_t){ sizeof(peer) }))
		return true;
	if (own.any.sa_family == AF_UNIX)
		return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &who, &(socklen_t){ sizeof(who) }) ||
		       who.uid != geteuid();
	return find_owner(&peer, &own, &who.uid) ? who.uid != geteuid() : !is_elsewhere(peer);
}
