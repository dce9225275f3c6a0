/* The table of sockets, as `ss` shows them. */
#include <string.h>

#include "inspect/model/view.h"
#include "inspect/os/linux/fs/files.h"
#include "inspect/os/linux/lib/scoped.h"
#include "inspect/os/linux/lib/wiped.h"
#include "inspect/os/linux/net/address.h"
#include "inspect/os/linux/net/devices.h"
#include "inspect/os/linux/net/tables.h"
#include "inspect/os/linux/sched/tasks.h"

/* These numbers are the kernel's ABI, and the same on every architecture. */
enum {
	FAMILY_IPV4 = 2,
	FAMILY_IPV6 = 10
};
enum {
	SYN_RECV = 3,
	TIME_WAIT = 6,
	LISTEN = 10,
	NEW_SYN_RECV = 12
};

static const char *const state_names[] = {
	NULL,        "ESTAB",  "SYN-SENT",   "SYN-RECV", "FIN-WAIT-1", "FIN-WAIT-2",
	"TIME-WAIT", "UNCONN", "CLOSE-WAIT", "LAST-ACK", "LISTEN",     "CLOSING",
};

/* ---- Owners */

struct owner {
	struct kti_object task;
	uint64_t fd;
	struct owner *next, *last; /* `last` is kept only in the first */
};

/* The descriptors of all processes, by the address of their struct file. */
struct owners {
	struct kti_map files;
	struct kti_arena arena;
	bool is_read;
};

static void add_descriptors(struct kti_query *q, struct owners *owners, struct kti_object task)
{
	KTI_FOR(q, file, kti_linux_files(q, task)) {
		struct owner *owner = kti_arena_alloc(&owners->arena, 1, sizeof(*owner));

		*owner = (struct owner){ task, KTI_KEY(file), NULL, owner };
		if (!kti_map_add(&owners->files, NULL, file.address, owner)) {
			struct owner *first = kti_map_get(&owners->files, NULL, file.address);

			first->last = first->last->next = owner;
		}
	}
}

/* Every thread is asked, since one may have a table of its own, or outlive its leader's. A
 * process's threads come together. */
static void read_owners(struct kti_query *q, struct owners *owners)
{
	uint64_t last_table = 0, last_pid = 0;

	owners->is_read = true;
	KTI_FOR(q, task, kti_linux_tasks(q)) {
		uint64_t table = kti_read(q, task, "files"), pid = kti_read(q, task, "tgid");

		if (table != last_table || pid != last_pid)
			add_descriptors(q, owners, task);
		last_table = table;
		last_pid = pid;
	}
	kti_survive(q, "the owners of sockets");
}

static const char *process_name(struct kti_query *q, struct kti_object task)
{
	return kti_linux_read_name(q, task, "group_leader.comm");
}

static struct kti_value *list_owners(struct kti_query *q, struct kti_arena *arena,
				     const struct owner *owner)
{
	struct kti_value *list = kti_value_list(arena);

	for (; owner && !q->error; owner = owner->next) {
		struct kti_value *entry = kti_put(list, NULL, KTI_RECORD, 0);

		kti_put(entry, "pid", KTI_UNSIGNED, kti_read(q, owner->task, "tgid"));
		kti_put_text(entry, "process", process_name(q, owner->task));
		kti_put(entry, "fd", KTI_UNSIGNED, owner->fd);
	}
	return list;
}

static void put_owners(struct kti_query *q, struct kti_rows *out, struct owners *owners,
		       uint64_t file)
{
	if (file && !owners->is_read)
		read_owners(q, owners);

	const struct owner *first = kti_map_get(&owners->files, NULL, file);

	if (first) {
		KTI_CELL(out, "pid", kti_read(q, first->task, "tgid"));
		KTI_CELL(out, "process", process_name(q, first->task));
		KTI_CELL(out, "fd", first->fd);
	}
	KTI_CELL(out, "owners", list_owners(q, &out->arena, first));
}

/* ---- What all protocols share */

static uint64_t state_of(struct kti_query *q, struct kti_object sock)
{
	return kti_read(q, sock, "__sk_common.skc_state");
}

static const char *state_name(struct kti_query *q, uint64_t state)
{
	if (!state || state >= KTI_COUNT(state_names))
		kti_raise(q, KTI_ECORRUPT, "its state is %" PRIu64, state);
	return q->error ? NULL : state_names[state];
}

/* 0 for a connection that has not been accepted, or has been closed. */
static uint64_t inode_of(struct kti_query *q, struct kti_object sock)
{
	uint64_t socket = kti_read(q, sock, "sk_socket");
	uint64_t offset = kti_shape_of(q, "socket_alloc", "socket").node.address;

	return socket ? kti_linux_read_intact(q, kti_struct_at(q, "socket_alloc", socket - offset),
					      "vfs_inode.i_ino")
		      : 0;
}

/* The memory of the packets that it has sent and that still exist. The counter starts at 1. */
static uint64_t send_memory(struct kti_query *q, struct kti_object sock)
{
	return KTI_MAX(kti_read(q, sock, "sk_wmem_alloc.refs.counter"), 1) - 1;
}

static bool is_send_memory_full(struct kti_query *q, struct kti_object sock)
{
	return send_memory(q, sock) + 1 >= kti_read(q, sock, "sk_sndbuf");
}

static uint64_t count_drops(struct kti_query *q, struct kti_object sock)
{
	if (kti_has(sock, "sk_drop_counters") && kti_read(q, sock, "sk_drop_counters"))
		return (uint32_t)(kti_read(q, sock, "sk_drop_counters.drops0.counter") +
				  kti_read(q, sock, "sk_drop_counters.drops1.counter"));
	return (uint32_t)kti_read(q, sock, "sk_drops.counter");
}

struct queues {
	uint64_t receive, send;
	bool is_receive_full, is_send_full;
};

/* The kernel admits one connection more than the limit. */
static struct queues backlog(struct kti_query *q, struct kti_object sock, const char *count)
{
	uint64_t waiting = kti_read(q, sock, count),
		 limit = kti_read(q, sock, "sk_max_ack_backlog");

	return (struct queues){ waiting, limit, .is_receive_full = waiting > limit };
}

/* ---- TCP and UDP */

static const char *endpoint(struct kti_query *q, struct kti_arena *arena, struct kti_object sock,
			    bool is_local)
{
	struct kti_object common = kti_member(q, sock, "__sk_common");
	uint64_t family = kti_read(q, common, "skc_family");
	uint64_t port = kti_read(q, common, is_local ? "skc_num" : "skc_dport");
	bool is_ipv6 = family == FAMILY_IPV6;
	const char *member = is_ipv6 ? (is_local ? "skc_v6_rcv_saddr" : "skc_v6_daddr")
				     : (is_local ? "skc_rcv_saddr" : "skc_daddr");

	if (!is_ipv6 && family != FAMILY_IPV4)
		kti_raise(q, KTI_ECORRUPT, "its address family is %" PRIu64, family);
	/* Only the remote port is kept in network order. */
	if (!is_local && !q->program->arch->big_endian)
		port = __builtin_bswap16((uint16_t)port);

	const char *ip = kti_linux_ip_text(q, arena, kti_member(q, common, member));
	bool is_dual_stack = !strcmp(ip, "::") && !kti_read(q, common, "skc_ipv6only");

	return kti_arena_format(arena, is_ipv6 && !is_dual_stack ? "[%s]:%s" : "%s:%s",
				is_dual_stack ? "*" : ip,
				port ? kti_arena_format(arena, "%" PRIu64, port) : "*");
}

static void put_ip_ends(struct kti_query *q, struct kti_rows *out, struct kti_object sock)
{
	KTI_CELL(out, "local", endpoint(q, &out->arena, sock, true));
	KTI_CELL(out, "remote", endpoint(q, &out->arena, sock, false));
}

/* From one sequence number to a later one, or 0. */
static uint64_t distance(uint64_t from, uint64_t to)
{
	return (uint64_t)KTI_MAX((int32_t)(uint32_t)(to - from), 0);
}

/* A side is full when its buffer is, or when the window through which it is sent data is shut. */
static struct queues tcp_queues(struct kti_query *q, struct kti_object sock)
{
	if (state_of(q, sock) == LISTEN)
		return backlog(q, sock, "sk_ack_backlog");

	struct kti_object tcp = kti_struct_at(q, "tcp_sock", sock.address);
	uint64_t expected = kti_read(q, tcp, "rcv_nxt");
	uint64_t window_end = kti_read(q, tcp, "rcv_wup") + kti_read(q, tcp, "rcv_wnd");
	struct queues queues = {
		.receive = distance(kti_read(q, tcp, "copied_seq"), expected),
		.send = distance(kti_read(q, tcp, "snd_una"), kti_read(q, tcp, "write_seq")),
	};

	queues.is_receive_full = queues.receive && !distance(expected, window_end);
	/* A SYN counts as one byte, and goes out before there is a window. */
	queues.is_send_full = (queues.send > 1 && !kti_read(q, tcp, "snd_wnd")) ||
			      kti_read(q, sock, "sk_wmem_queued") >= kti_read(q, sock, "sk_sndbuf");
	return queues;
}

/* A datagram that does not fit is dropped, so the buffer is full when one more like the last would
 * not. */
static struct queues udp_queues(struct kti_query *q, struct kti_object sock)
{
	uint64_t memory = kti_read(q, sock, "sk_backlog.rmem_alloc.counter");
	uint64_t released =
		kti_read(q, kti_struct_at(q, "udp_sock", sock.address), "forward_deficit");
	uint64_t last = kti_read(q, sock, "sk_receive_queue.qlen")
				? kti_read(q, sock, "sk_receive_queue.prev.truesize")
				: 0;

	return (struct queues){ distance(released, memory), send_memory(q, sock),
				memory + last > kti_read(q, sock, "sk_rcvbuf"),
				is_send_memory_full(q, sock) };
}

/* ---- Unix sockets */

static struct kti_object unix_sock(struct kti_query *q, struct kti_object sock)
{
	return kti_struct_at(q, kti_linux_scoped(q, "unix::unix_sock"), sock.address);
}

/* A path; "@" and an abstract name, with another "@" for each NUL in it; or "*" for none. */
static const char *unix_name(struct kti_query *q, struct kti_arena *arena, struct kti_object sock)
{
	struct kti_object address = kti_follow(q, unix_sock(q, sock), "addr");

	if (!address.address)
		return "*";

	struct kti_object path = kti_member(q, address, "name[0].sun_path");
	uint64_t length = kti_read(q, address, "len") -
			  (path.address - kti_member(q, address, "name").address);

	/* The kernel adds a NUL even to a path that fills the array. */
	if (!length || length > kti_sizeof(q, path) + 1)
		kti_raise(q, KTI_ECORRUPT, "its name has %" PRId64 " bytes", (int64_t)length);

	struct kti_cursor bytes = kti_read_from(q, path, length);
	char *name = kti_arena_alloc(arena, bytes.left + 1, 1);

	for (size_t i = 0; i < bytes.left; i++)
		name[i] = (char)(bytes.at[i] || *bytes.at ? bytes.at[i] : '@');
	return name;
}

static const char *unix_peer_name(struct kti_query *q, struct kti_arena *arena,
				  struct kti_object sock)
{
	struct kti_object peer = kti_follow(q, unix_sock(q, sock), "peer");

	return peer.address ? unix_name(q, arena, peer) : "*";
}

/* -1 if it has no peer. */
static int64_t unix_peer_inode(struct kti_query *q, struct kti_object sock)
{
	struct kti_object peer = kti_follow(q, unix_sock(q, sock), "peer");

	return peer.address ? (int64_t)inode_of(q, peer) : -1;
}

static void put_unix_ends(struct kti_query *q, struct kti_rows *out, struct kti_object sock)
{
	KTI_CELL(out, "local", unix_name(q, &out->arena, sock));
	KTI_CELL(out, "remote", unix_peer_name(q, &out->arena, sock));
	KTI_CELL(out, "peer", unix_peer_inode(q, sock));
}

static uint64_t unread_bytes(struct kti_query *q, struct kti_object sock)
{
	size_t damage = q->damage;
	uint64_t sum = 0;

	KTI_FOR(q, packet,
		kti_named(kti_list(q, kti_member(q, sock, "sk_receive_queue"), "sk_buff", ""),
			  "a socket's queue")) {
		struct kti_object control =
			kti_struct_at(q, kti_linux_scoped(q, "unix::unix_skb_parms"),
				      kti_member(q, packet, "cb").address);

		sum += distance(kti_read(q, control, "consumed"), kti_read(q, packet, "len"));
	}
	if (q->damage > damage)
		kti_raise(q, KTI_ECORRUPT, "its queue is damaged");
	return sum;
}

/* What is queued is charged to its sender, so a stream is full when its peer can send no more. */
static struct queues unix_queues(struct kti_query *q, struct kti_object sock)
{
	if (state_of(q, sock) == LISTEN)
		return backlog(q, sock, "sk_receive_queue.qlen");

	struct queues queues = { .send = send_memory(q, sock),
				 .is_send_full = is_send_memory_full(q, sock) };

	if (!kti_read(q, sock, "sk_receive_queue.qlen"))
		return queues;
	if (kti_read(q, sock, "sk_type") == kti_constant(q, "SOCK_DGRAM")) {
		queues.receive = kti_read(q, sock, "sk_receive_queue.next.len");
		queues.is_receive_full = backlog(q, sock, "sk_receive_queue.qlen").is_receive_full;
	} else {
		struct kti_object peer = kti_follow(q, unix_sock(q, sock), "peer");

		queues.receive = unread_bytes(q, sock);
		queues.is_receive_full = peer.address && is_send_memory_full(q, peer);
	}
	return queues;
}

/* ---- The view */

static const struct protocol {
	const char *name;
	struct kti_iterator *(*sockets)(struct kti_query *q);
	void (*put_ends)(struct kti_query *q, struct kti_rows *out, struct kti_object sock);
	struct queues (*queues)(struct kti_query *q, struct kti_object sock);
} protocols[] = {
	{ "tcp", kti_linux_tcp_sockets, put_ip_ends, tcp_queues },
	{ "udp", kti_linux_udp_sockets, put_ip_ends, udp_queues },
	{ "unix", kti_linux_unix_sockets, put_unix_ends, unix_queues },
};

static const char *type_name(struct kti_query *q, struct kti_object sock)
{
	uint64_t type = kti_read(q, sock, "sk_type");

	return type == kti_constant(q, "SOCK_STREAM")      ? "stream"
	       : type == kti_constant(q, "SOCK_DGRAM")     ? "dgram"
	       : type == kti_constant(q, "SOCK_SEQPACKET") ? "seqpacket"
							   : NULL;
}

/* What is unusual about a socket, or NULL. */
static const char *note_on(struct kti_query *q, struct kti_object sock, struct queues queues)
{
	if (queues.is_receive_full && state_of(q, sock) == LISTEN)
		return "backlog full";
	if (queues.is_receive_full || queues.is_send_full)
		return !queues.is_send_full      ? "receive queue full"
		       : !queues.is_receive_full ? "send queue full"
						 : "both queues full";
	if (kti_read(q, sock, "sk_socket"))
		return kti_read(q, sock, "sk_socket.file") ? NULL : "the kernel's";
	return kti_read(q, sock, "__sk_common.skc_flags") >> kti_constant(q, "SOCK_DEAD") % 64 & 1
		       ? "closed"
		       : "not accepted";
}

/* A connection that is not yet made, or is over, has a smaller structure with no queues. */
static void put_remnant(struct kti_query *q, struct kti_rows *out, struct kti_object sock)
{
	struct kti_object waiting = kti_struct_at(q, "inet_timewait_sock", sock.address);

	KTI_CELL(out, "state",
		 state_name(q, state_of(q, sock) == TIME_WAIT ? kti_read(q, waiting, "tw_substate")
							      : SYN_RECV));
	KTI_CELL(out, "type", "stream");
	KTI_CELL(out, "receive_queue", 0);
	KTI_CELL(out, "send_queue", 0);
	KTI_CELL(out, "full", false);
	KTI_CELL(out, "inode", 0);
	KTI_CELL(out, "owners", kti_value_list(&out->arena));
}

static void put_socket(struct kti_query *q, struct kti_rows *out, const struct protocol *protocol,
		       struct owners *owners, struct kti_object sock)
{
	KTI_CELL(out, "state", state_name(q, state_of(q, sock)));
	KTI_CELL(out, "type", type_name(q, sock));
	KTI_CELL(out, "inode", inode_of(q, sock));
	KTI_CELL(out, "drops", count_drops(q, sock));
	put_owners(q, out, owners,
		   kti_read(q, sock, "sk_socket") ? kti_read(q, sock, "sk_socket.file") : 0);

	struct queues queues = protocol->queues(q, sock);

	KTI_CELL(out, "receive_queue", queues.receive);
	KTI_CELL(out, "send_queue", queues.send);
	KTI_CELL(out, "full", queues.is_receive_full || queues.is_send_full);
	KTI_CELL(out, "note", note_on(q, sock, queues));
}

static void list_sockets(struct kti_query *q, struct kti_rows *out)
{
	struct owners owners = { 0 };

	for (size_t i = 0; i < KTI_COUNT(protocols); i++) {
		KTI_FOR(q, sock, protocols[i].sockets(q)) {
			uint64_t state = state_of(q, sock);

			KTI_CELL(out, "protocol", protocols[i].name);
			KTI_CELL(out, "address", sock.address);
			KTI_CELL(out, "netns",
				 kti_linux_net_number(q,
						      kti_member(q, sock, "__sk_common.skc_net")));
			protocols[i].put_ends(q, out, sock);
			if (state == TIME_WAIT || state == NEW_SYN_RECV)
				put_remnant(q, out, sock);
			else
				put_socket(q, out, &protocols[i], &owners, sock);
			kti_end_row(out);
		}
	}
	kti_map_free(&owners.files);
	kti_arena_free(&owners.arena);
}

static const struct kti_view sockets = {
	.name = "sockets",
	.group = KTI_GROUP_IO,
	.summary = "TCP, UDP and Unix sockets of every namespace, full ones first",
	.details =
		"The queues are those of ss. A listener's are the connections that wait, and its\n"
		"backlog. UDP's, and a Unix socket's SEND-Q, count memory and not just data.\n",
	.columns = KTI_COLUMNS(
		{ "netns", KTI_AS_NUMBER, .help = "its namespace, as /proc/PID/ns/net numbers it" },
		{ "protocol", KTI_AS_TEXT, .title = "PROTO" },
		{ "type", KTI_AS_TEXT, .help = "stream, dgram or seqpacket", .json_only = true },
		{ "state", KTI_AS_TEXT }, { "receive_queue", KTI_AS_NUMBER, .title = "RECV-Q" },
		{ "send_queue", KTI_AS_NUMBER, .title = "SEND-Q" }, { "local", KTI_AS_TEXT },
		{ "remote", KTI_AS_TEXT },
		{ "inode", KTI_AS_NUMBER, .help = "as in socket:[N]; 0 if it has none" },
		{ "peer", KTI_AS_NUMBER, .help = "the inode of a Unix socket's other end" },
		{ "pid", KTI_AS_NUMBER, .help = "of its first owner" }, { "process", KTI_AS_TEXT },
		{ "fd", KTI_AS_NUMBER },
		{ "owners", KTI_AS_LIST, .help = "every descriptor for it", .json_only = true,
		  .fields = KTI_COLUMNS({ "pid", KTI_AS_NUMBER }, { "process", KTI_AS_TEXT },
					{ "fd", KTI_AS_NUMBER }) },
		{ "full", KTI_AS_BOOLEAN, .help = "a queue takes no more", .json_only = true },
		{ "drops", KTI_AS_NUMBER, .help = "packets that it dropped", .json_only = true },
		{ "address", KTI_AS_ADDRESS, .help = "of its struct sock", .json_only = true },
		{ "note", KTI_AS_TEXT, .help = "what is full, or why it has no owner" }),
	.order = "-full",
	.if_empty = "there are no sockets",
	.rows = list_sockets,
};

#define PORTS "port=__sk_common.skc_num state=(int)__sk_common.skc_state"

const struct kti_subject kti_linux_sockets_subject = {
	.views = KTI_VIEWS(&sockets),
	.walkers = KTI_WALKERS({ .name = "tcp_socket",
				 .summary = "TCP listeners and connections",
				 .yields = "sock",
				 .brief = PORTS,
				 .all = kti_linux_tcp_sockets },
			       { .name = "udp_socket",
				 .summary = "UDP sockets that have a port",
				 .yields = "sock",
				 .brief = PORTS,
				 .all = kti_linux_udp_sockets },
			       { .name = "unix_socket",
				 .summary = "Unix sockets",
				 .yields = "sock",
				 .brief = "sk_type",
				 .all = kti_linux_unix_sockets }),
};
