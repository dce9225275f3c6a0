/* The table of network interfaces, as `ip address` shows them. */
#include <stdio.h>
#include <string.h>

#include "inspect/model/view.h"
#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/lib/scoped.h"
#include "inspect/os/linux/lib/wiped.h"
#include "inspect/os/linux/net/address.h"
#include "inspect/os/linux/net/devices.h"

#define MAX_HARDWARE_ADDRESS 32

static bool is_up(struct kti_query *q, struct kti_object device)
{
	return kti_read(q, device, "flags") & kti_constant(q, "IFF_UP");
}

/* The states and their numbers are RFC 2863's, and part of the kernel's ABI. */
static const char *state_of(struct kti_query *q, struct kti_object device)
{
	static const char *const names[] = { "UNKNOWN", "NOTPRESENT", "DOWN", "LOWERLAYERDOWN",
					     "TESTING", "DORMANT",    "UP" };
	uint64_t state = kti_read(q, device, "operstate");

	if (state >= KTI_COUNT(names))
		kti_raise(q, KTI_ECORRUPT, "its state is %" PRIu64, state);
	return q->error || !is_up(q, device) ? "DOWN" : names[state];
}

/* NULL if it has none, as a tunnel may not. */
static const char *hardware_address(struct kti_query *q, struct kti_arena *arena,
				    struct kti_object device)
{
	uint64_t length = kti_read(q, device, "addr_len");
	char text[3 * MAX_HARDWARE_ADDRESS + 1] = "";

	if (length > MAX_HARDWARE_ADDRESS)
		kti_raise(q, KTI_ECORRUPT, "its address has %" PRIu64 " bytes", length);
	if (!length)
		return NULL;

	struct kti_cursor bytes = kti_read_bytes(q, kti_read(q, device, "dev_addr"), length);

	for (size_t i = 0; i < bytes.left; i++)
		snprintf(text + 3 * i, sizeof(text) - 3 * i, ":%02x", bytes.at[i]);
	return kti_arena_text(arena, text + 1, sizeof(text) - 1);
}

static void add_address(struct kti_query *q, struct kti_value *list, struct kti_object entry)
{
	const char *ip = kti_linux_ip_text(q, list->arena, kti_member(q, entry, "ifa_local|addr"));
	uint64_t prefix = kti_linux_read_intact(q, entry, "ifa_prefixlen|prefix_len");

	if (!q->error)
		kti_put_text(list, NULL, kti_arena_format(list->arena, "%s/%" PRIu64, ip, prefix));
}

static bool points(struct kti_query *q, struct kti_object object, const char *path)
{
	return kti_has(object, path) && kti_read(q, object, path);
}

static struct kti_value *addresses_of(struct kti_query *q, struct kti_arena *arena,
				      struct kti_object device)
{
	struct kti_value *list = kti_value_list(arena);

	if (points(q, device, "ip_ptr") && kti_linux_read_intact(q, device, "ip_ptr.ifa_list"))
		KTI_FOR(q, entry,
			kti_chain(q, kti_member(q, device, "ip_ptr.ifa_list"), "in_ifaddr",
				  "ifa_next"))
			add_address(q, list, entry);
	if (points(q, device, "ip6_ptr"))
		KTI_FOR(q, entry,
			kti_list(q, kti_member(q, device, "ip6_ptr.addr_list"),
				 kti_linux_scoped(q, "ipv6::inet6_ifaddr"), "if_list"))
			add_address(q, list, entry);
	return list;
}

/* A virtual interface's kind, as in "veth", or the driver of its hardware. */
static const char *driver_of(struct kti_query *q, struct kti_object device)
{
	if (points(q, device, "rtnl_link_ops"))
		return kti_linux_read_name(q, device, "rtnl_link_ops.kind");
	return points(q, device, "dev.parent") && points(q, device, "dev.parent.driver")
		       ? kti_linux_read_name(q, device, "dev.parent.driver.name")
		       : NULL;
}

/* The bridge or bond that it is a port of, or NULL. */
static const char *master_of(struct kti_query *q, struct kti_object device)
{
	KTI_FOR(q, upper,
		kti_list(q, kti_member(q, device, "adj_list.upper"), "netdev_adjacent", "list"))
		if (kti_read(q, upper, "master"))
			return kti_linux_read_name(q, upper, "dev.name");
	return NULL;
}

/* ---- Counters */

#define COUNTERS 4

static const char *const counter_keys[COUNTERS] = { "rx_packets", "rx_bytes", "tx_packets",
						    "tx_bytes" };

/* Where a function that reports an interface's counters takes them from. */
struct counting {
	const char *function;
	const char *per_cpu;           /* a member of the device; NULL for its plain `stats` */
	const char *members[COUNTERS]; /* NULL for one that stays 0 */
};

#define BY_KEY                                                     \
	{                                                          \
		"rx_packets", "rx_bytes", "tx_packets", "tx_bytes" \
	}

static const struct counting countings[] = {
	{ "", NULL, BY_KEY },
	{ "dev_get_tstats64", "tstats", BY_KEY },
	{ "ip_tunnel_get_stats64", "tstats", BY_KEY },
	{ "dev_get_dstats64", "dstats", BY_KEY },
	{ "loopback_get_stats64", "lstats", { "packets", "bytes", "packets", "bytes" } },
	{ "dummy_get_stats64", "lstats", { NULL, NULL, "packets", "bytes" } },
};

/* "" if the device's plain `stats` are all there is. */
static const char *counting_function(struct kti_query *q, struct kti_object device)
{
	uint64_t function = kti_linux_read_intact(q, device, "netdev_ops.ndo_get_stats64")
				    ?: kti_read(q, device, "netdev_ops.ndo_get_stats");
	struct kti_place place = { 0 };

	if (function) {
		kti_check(q, kti_program_place(q->program, function, &place));
		return place.symbol ? place.symbol->name : "?";
	}
	if (!points(q, device, "pcpu_stat_type"))
		return "";

	uint64_t type = kti_read(q, device, "pcpu_stat_type");

	return type == kti_constant(q, "NETDEV_PCPU_STAT_TSTATS")   ? "dev_get_tstats64"
	       : type == kti_constant(q, "NETDEV_PCPU_STAT_DSTATS") ? "dev_get_dstats64"
								    : "";
}

/* A counter is a plain number, or one in a wrapper that depends on the kernel and its word size. */
static uint64_t read_counter(struct kti_query *q, struct kti_object counter)
{
	return kti_read(q, counter,
			kti_type_is_record(counter.type) ? "v.a.a.counter|v.a.counter|v.a.v|v"
							 : "");
}

static struct kti_value *counters_of(struct kti_query *q, struct kti_arena *arena,
				     struct kti_object device)
{
	const char *function = counting_function(q, device);
	const struct counting *how = NULL;
	struct kti_value *counters = kti_row(arena);
	size_t damage = q->damage;

	for (size_t i = 0; i < KTI_COUNT(countings); i++)
		how = strcmp(countings[i].function, function) ? how : &countings[i];
	if (!how) {
		kti_raise(q, KTI_ENOTFOUND, "the driver keeps them in its own way");
		return counters;
	}
	for (size_t i = 0; i < COUNTERS; i++) {
		uint64_t sum = 0;

		if (!how->per_cpu)
			sum = kti_read(q, kti_member(q, device, "stats"), how->members[i]);
		else if (how->members[i])
			KTI_FOR(q, own, kti_linux_copies(q, kti_follow(q, device, how->per_cpu)))
				sum += read_counter(q, kti_member(q, own, how->members[i]));
		kti_put(counters, counter_keys[i], KTI_UNSIGNED, sum);
	}
	if (q->damage > damage)
		kti_raise(q, KTI_ECORRUPT, "some CPU's counters are damaged");
	return counters;
}

/* ---- The view */

static void list_interfaces(struct kti_query *q, struct kti_rows *out)
{
	KTI_FOR(q, device, kti_linux_net_devices(q)) {
		KTI_CELL(out, "netns", kti_linux_net_number(q, kti_member(q, device, "nd_net")));
		KTI_CELL(out, "index", kti_read(q, device, "ifindex"));
		KTI_CELL(out, "name", kti_linux_read_name(q, device, "name"));
		KTI_CELL(out, "up", is_up(q, device));
		KTI_CELL(out, "state", state_of(q, device));
		KTI_CELL(out, "mtu", kti_read(q, device, "mtu"));
		KTI_CELL(out, "hardware_address", hardware_address(q, &out->arena, device));
		KTI_CELL(out, "driver", driver_of(q, device));
		KTI_CELL(out, "master", master_of(q, device));
		KTI_CELL(out, "counters", counters_of(q, &out->arena, device));
		KTI_CELL(out, "address", device.address);
		KTI_CELL(out, "addresses", addresses_of(q, &out->arena, device));
		kti_end_row(out);
	}
}

static const struct kti_view interfaces = {
	.name = "interfaces",
	.group = KTI_GROUP_IO,
	.summary = "network interfaces and their addresses, of every namespace",
	.columns = KTI_COLUMNS(
		{ "netns", KTI_AS_NUMBER, .help = "its namespace, as /proc/PID/ns/net numbers it" },
		{ "index", KTI_AS_NUMBER }, { "name", KTI_AS_TEXT },
		{ "up", KTI_AS_BOOLEAN, .help = "it was set up, whatever its link's state" },
		{ "state", KTI_AS_TEXT, .help = "of its link; UNKNOWN if the driver does not say" },
		{ "mtu", KTI_AS_NUMBER }, { "hardware_address", KTI_AS_TEXT, .title = "HARDWARE" },
		{ "driver", KTI_AS_TEXT },
		{ "master", KTI_AS_TEXT, .help = "the bridge or bond that it is a port of" },
		{ "counters", KTI_AS_RECORD, .json_only = true, .best_effort = true,
		  .fields = KTI_COLUMNS(
			  { "rx_packets", KTI_AS_NUMBER }, { "rx_bytes", KTI_AS_BYTES },
			  { "tx_packets", KTI_AS_NUMBER }, { "tx_bytes", KTI_AS_BYTES }) },
		{ "address", KTI_AS_ADDRESS, .help = "of its struct net_device",
		  .json_only = true },
		{ "addresses", KTI_AS_LIST, .help = "IPv4 and IPv6, each with its prefix length" }),
	.rows = list_interfaces,
};

const struct kti_subject kti_linux_interfaces_subject = { .views = KTI_VIEWS(&interfaces) };
