/* RFC 826, 791 and 768. Fragments are dropped, and nothing that we send needs them. */
#include "stub/net/ip.h"

#include "remote/code.h"

KT_STUB_CODE;

#define FRAMES_PER_POLL 32 /* so that a busy network cannot hold a CPU */

/* clang-format off */
enum {
	ETHER_TO = 0, ETHER_FROM = 6, ETHER_TYPE = 12, ETHER_SIZE = 14,
	TYPE_IP = 0x800, TYPE_ARP = 0x806,

	ARP_OPERATION = 6, ARP_SENDER_MAC = 8, ARP_SENDER = 14, ARP_TARGET_MAC = 18, ARP_TARGET = 24,
	ARP_SIZE = 28, ARP_REQUEST = 1, ARP_REPLY = 2,

	IP_LEN = 2, IP_FRAGMENT = 6, IP_TTL = 8, IP_PROTOCOL = 9, IP_SUM = 10, IP_FROM = 12,
	IP_TO = 16, IP_SIZE = 20, DONT_FRAGMENT = 0x4000, IS_FRAGMENT = 0x3fff, PROTOCOL_UDP = 17,

	UDP_FROM = 0, UDP_TO = 2, UDP_LEN = 4, UDP_SUM = 6, UDP_SIZE = 8,
};
/* clang-format on */

static const uint8_t everyone[6] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };
static const uint8_t arp_of_ip_on_ethernet[6] = { 0, 1, 8, 0, 6, 4 };

static bool same(const uint8_t *one, const uint8_t *other, size_t len)
{
	return !__builtin_memcmp(one, other, len);
}

static bool is_one_machine(const uint8_t *address)
{
	return address[0] && address[0] < 224;
}

static bool is_one_interface(const uint8_t *mac)
{
	return !(mac[0] & 1) && (kt_load_be(mac, 2) || kt_load_be(mac + 2, 4));
}

static const uint8_t *next_hop(const struct kt_udp *udp)
{
	return kt_load_be(udp->gateway, 4) ? udp->gateway : udp->host;
}

int kt_udp_start(struct kt_udp *udp)
{
	udp->is_on = udp->link && udp->link->mtu >= sizeof(udp->frame) &&
		     is_one_interface(udp->mac) && is_one_machine(udp->address) &&
		     is_one_machine(udp->host) && is_one_machine(next_hop(udp)) &&
		     !same(udp->address, udp->host, 4);
	return udp->is_on ? 0 : KT_EINVAL;
}

/* The ones' complement sum, which is all ones over bytes that include their right checksum. */
static uint32_t add_up(uint32_t sum, const uint8_t *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++)
		sum += i % 2 ? bytes[i] : (uint32_t)bytes[i] << 8;
	while (sum >> 16)
		sum = (sum & UINT16_MAX) + (sum >> 16);
	return sum;
}

static uint32_t pseudo_header_sum(const uint8_t *ip, size_t udp_len)
{
	return add_up(PROTOCOL_UDP + (uint32_t)udp_len, ip + IP_FROM, 8);
}

/* ---- Sending */

static void begin_frame(struct kt_udp *udp, const uint8_t *to, uint16_t type)
{
	uint8_t header[ETHER_SIZE];

	__builtin_memcpy(header + ETHER_TO, to, 6);
	__builtin_memcpy(header + ETHER_FROM, udp->mac, 6);
	kt_store_be(header + ETHER_TYPE, type, 2);
	udp->link->write(udp->link, header, sizeof(header));
}

static void send_arp(struct kt_udp *udp, uint16_t operation)
{
	uint8_t arp[ARP_SIZE] = { 0 };

	__builtin_memcpy(arp, arp_of_ip_on_ethernet, 6);
	kt_store_be(arp + ARP_OPERATION, operation, 2);
	__builtin_memcpy(arp + ARP_SENDER_MAC, udp->mac, 6);
	__builtin_memcpy(arp + ARP_SENDER, udp->address, 4);
	__builtin_memcpy(arp + ARP_TARGET_MAC, udp->hop_mac, 6);
	__builtin_memcpy(arp + ARP_TARGET, next_hop(udp), 4);
	begin_frame(udp, operation == ARP_REPLY ? udp->hop_mac : everyone, TYPE_ARP);
	udp->link->write(udp->link, arp, sizeof(arp));
	udp->link->flush(udp->link);
}

bool kt_ip_send(struct kt_udp *udp, uint16_t from_port, uint16_t to_port, const uint8_t *header,
		size_t header_len, const uint8_t *data, size_t len)
{
	uint8_t ip[IP_SIZE + UDP_SIZE] = { 0x45, [IP_TTL] = 64, [IP_PROTOCOL] = PROTOCOL_UDP };
	uint8_t *own = ip + IP_SIZE;
	uint32_t udp_len = (uint32_t)(UDP_SIZE + header_len + len);

	if (!udp->knows_hop) {
		send_arp(udp, ARP_REQUEST);
		return false;
	}
	kt_store_be(ip + IP_LEN, IP_SIZE + udp_len, 2);
	kt_store_be(ip + IP_FRAGMENT, DONT_FRAGMENT, 2);
	__builtin_memcpy(ip + IP_FROM, udp->address, 4);
	__builtin_memcpy(ip + IP_TO, udp->host, 4);
	kt_store_be(ip + IP_SUM, ~add_up(0, ip, IP_SIZE), 2);
	kt_store_be(own + UDP_FROM, from_port, 2);
	kt_store_be(own + UDP_TO, to_port, 2);
	kt_store_be(own + UDP_LEN, udp_len, 2);

	uint32_t sum = add_up(pseudo_header_sum(ip, udp_len), own, UDP_SIZE);

	sum = add_up(add_up(sum, header, header_len), data, len);
	kt_store_be(own + UDP_SUM, sum == UINT16_MAX ? sum : ~sum, 2); /* 0 would mean none */
	begin_frame(udp, udp->hop_mac, TYPE_IP);
	udp->link->write(udp->link, ip, sizeof(ip));
	udp->link->write(udp->link, header, header_len);
	udp->link->write(udp->link, data, len);
	udp->link->flush(udp->link);
	return true;
}

/* ---- Receiving */

static void learn_hop(struct kt_udp *udp, const uint8_t *mac)
{
	__builtin_memcpy(udp->hop_mac, mac, 6);
	udp->knows_hop = true;
}

static void take_arp(struct kt_udp *udp, const uint8_t *arp, size_t len)
{
	if (len < ARP_SIZE || !same(arp, arp_of_ip_on_ethernet, 6) ||
	    !same(arp + ARP_SENDER, next_hop(udp), 4) || !same(arp + ARP_TARGET, udp->address, 4) ||
	    !is_one_interface(arp + ARP_SENDER_MAC))
		return;
	learn_hop(udp, arp + ARP_SENDER_MAC);
	if (kt_load_be(arp + ARP_OPERATION, 2) == ARP_REQUEST)
		send_arp(udp, ARP_REPLY);
}

static bool take_ip(const struct kt_udp *udp, const uint8_t *ip, size_t len, uint16_t port,
		    struct kt_datagram *datagram)
{
	if (len < IP_SIZE)
		return false;

	size_t header_len = (size_t)(ip[0] & 15) * 4, total = kt_load_be(ip + IP_LEN, 2);

	if (ip[0] >> 4 != 4 || header_len < IP_SIZE || total > len ||
	    total < header_len + UDP_SIZE || kt_load_be(ip + IP_FRAGMENT, 2) & IS_FRAGMENT ||
	    ip[IP_PROTOCOL] != PROTOCOL_UDP || !same(ip + IP_FROM, udp->host, 4) ||
	    !same(ip + IP_TO, udp->address, 4) || add_up(0, ip, header_len) != UINT16_MAX)
		return false;

	const uint8_t *own = ip + header_len;
	size_t udp_len = kt_load_be(own + UDP_LEN, 2);

	if (udp_len < UDP_SIZE || udp_len > total - header_len ||
	    kt_load_be(own + UDP_TO, 2) != port ||
	    (kt_load_be(own + UDP_SUM, 2) &&
	     add_up(pseudo_header_sum(ip, udp_len), own, udp_len) != UINT16_MAX))
		return false;
	*datagram = (struct kt_datagram){ own + UDP_SIZE, udp_len - UDP_SIZE,
					  (uint16_t)kt_load_be(own + UDP_FROM, 2) };
	return true;
}

bool kt_ip_receive(struct kt_udp *udp, uint16_t port, struct kt_datagram *datagram)
{
	const uint8_t *frame = udp->frame;

	for (int i = 0; i < FRAMES_PER_POLL; i++) {
		size_t len = udp->link->read(udp->link, udp->frame, sizeof(udp->frame));

		if (len < ETHER_SIZE)
			break;

		uint32_t type = kt_load_be(frame + ETHER_TYPE, 2);
		bool is_ours = same(frame + ETHER_TO, udp->mac, 6);

		if (type == TYPE_ARP && (is_ours || same(frame + ETHER_TO, everyone, 6)))
			take_arp(udp, frame + ETHER_SIZE, len - ETHER_SIZE);
		if (type == TYPE_IP && is_ours && is_one_interface(frame + ETHER_FROM) &&
		    take_ip(udp, frame + ETHER_SIZE, len - ETHER_SIZE, port, datagram)) {
			/* A host that remembers us from an earlier boot sends no ARP. */
			learn_hop(udp, frame + ETHER_FROM);
			return true;
		}
	}
	return false;
}
