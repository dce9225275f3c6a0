/* gdb and cores over UDP, with a polled network interface and no help from the kernel's own stack.
 * It talks to one host, and is silent to all others. An address is no proof of who sent a packet,
 * and nothing is encrypted, so use a network that you trust. See docs/transports.md. */
#ifndef KT_UDP_H
#define KT_UDP_H

#include <kt/transport.h>

KT_BEGIN_DECLS

/* Name the members that you set. Addresses are IPv4, as in { 10, 0, 2, 15 }. */
struct kt_udp {
	/* It carries Ethernet frames with no checksum, has an mtu of at least 1514, and pads short
	 * frames itself. Nothing else may use it. */
	struct kt_transport *link;
	uint8_t mac[6];
	uint8_t address[4];
	uint8_t host[4];
	uint8_t gateway[4]; /* only if the host is on another network */

	uint16_t dump_port; /* where the host runs `ktinspect receive`; 0 means its usual port */
	uint16_t dump_patience_s; /* for a host that is silent; 0 means 20 */

	/* libkt's own. */
	bool is_on, knows_hop;
	uint8_t hop_mac[6], frame[1514];
	uint32_t dump_id, dump_round, dump_wait_us;
	int dump_error;
};

/* Check the members, and allow the functions below. It sends nothing.
 * Context: once. Returns 0, or KT_EINVAL if the link is unfit or an address is not one machine's.
 */
int kt_udp_start(struct kt_udp *udp);

/* The debugger's line on that port, for kt_gdb_enable_on. There is only one. It answers the host's
 * port that spoke last.
 * Context: once. Returns NULL if `udp` is not started, or the port is 0. */
struct kt_transport *kt_udp_line(struct kt_udp *udp, uint16_t port);

/* As kt_port_dump_write and kt_port_dump_end: both must be called. They send again what is lost.
 * A write gives KT_ENODEV if `udp` is not started or the host never answers, KT_EIO if it falls
 * silent, and KT_EFULL at the host's limit. */
int kt_udp_dump_write(struct kt_udp *udp, uint64_t offset, const void *data, size_t len);
void kt_udp_dump_end(struct kt_udp *udp, bool is_whole);

KT_END_DECLS

#endif
