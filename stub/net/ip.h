/* Just enough Ethernet, ARP, IPv4 and UDP to talk to one host. */
#ifndef KT_STUB_IP_H
#define KT_STUB_IP_H

#include <kt/abi/udp.h>
#include <kt/udp.h>

struct kt_datagram {
	const uint8_t *bytes; /* They last until the next call of kt_ip_receive. */
	size_t len;
	uint16_t from_port;
};

/* Take the host's next datagram to that port, or return false at once. It answers ARP on the way,
 * and drops all else. */
bool kt_ip_receive(struct kt_udp *udp, uint16_t port, struct kt_datagram *datagram);

/* Send a header, of an even length, and data. While the next hop's Ethernet address is not known,
 * this asks for it instead, and returns false. */
bool kt_ip_send(struct kt_udp *udp, uint16_t from_port, uint16_t to_port, const uint8_t *header,
		size_t header_len, const uint8_t *data, size_t len);

#endif
