/* Decodes a sysctl's value as its handler in the kernel would print it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/os/linux/lib/wiped.h"
#include "inspect/os/linux/sched/tasks.h"
#include "inspect/os/linux/sysctl/sysctl.h"
#include "inspect/os/linux/time/clock.h"

#define MAX_SIZE (1 << 20)
#define USER_HZ 100
#define USUAL_CACHE_LINE 64
#define LONG (leaf->q->program->arch->word_size)

static const char *unknown(struct kti_leaf *leaf, const char *why)
{
	kti_raise(leaf->q, KTI_ENOTFOUND, "%s", why);
	return "";
}

static struct kti_cursor fetch(struct kti_leaf *leaf, uint64_t address, uint64_t size)
{
	const struct kti_module *kernel = &leaf->q->program->kernel;

	if (!address)
		unknown(leaf, "it has no data");
	if (size > MAX_SIZE)
		kti_raise(leaf->q, KTI_ECORRUPT, "its size is corrupt");
	if (!leaf->from_image || leaf->q->error)
		return kti_read_bytes(leaf->q, address, size);

	struct kti_cursor bytes =
		kti_image_data(kernel->image, address - kernel->bias, size, leaf->q->arena);

	if (bytes.bad)
		unknown(leaf, "its data is not in the image");
	return bytes;
}

static uint64_t fetch_number(struct kti_leaf *leaf, uint64_t address, size_t size)
{
	struct kti_cursor bytes = fetch(leaf, address, size);

	return kti_take(&bytes, size);
}

static uint64_t address_of(struct kti_leaf *leaf, const char *name)
{
	return kti_global(leaf->q, name, "void").address;
}

static uint64_t variable(struct kti_leaf *leaf, const char *name, size_t size)
{
	return fetch_number(leaf, address_of(leaf, name), size);
}

static const char *signed_text(struct kti_leaf *leaf, uint64_t value)
{
	return kti_arena_format(leaf->q->arena, "%" PRId32, (int32_t)value);
}

static const char *unsigned_text(struct kti_leaf *leaf, uint64_t value)
{
	return kti_arena_format(leaf->q->arena, "%" PRIu64, value);
}

static const char *join(struct kti_leaf *leaf, const char *text, const char *separator,
			const char *more)
{
	return *text ? kti_arena_format(leaf->q->arena, "%s%s%s", text, separator, more) : more;
}

/* ---- The stock handlers */

static uint64_t from_ticks(struct kti_leaf *leaf, enum kti_decoding decoding, uint64_t ticks)
{
	uint64_t hz = kti_linux_hz(leaf->q), tick_ns = (1000000000 + hz / 2) / hz;

	switch (decoding) {
	case KTI_AS_SECONDS:
		return ticks / hz;
	case KTI_AS_MS:
		return (uint32_t)((ticks * 1000 + hz - 1) / hz);
	case KTI_AS_LONG_MS:
		return ticks * 1000 / hz;
	default:
		return ticks * tick_ns / (1000000000 / USER_HZ);
	}
}

static const char *numbers(struct kti_leaf *leaf, enum kti_decoding decoding)
{
	const size_t most = 1024;
	size_t size = decoding == KTI_AS_ULONGS || decoding == KTI_AS_LONG_MS ? LONG
		      : decoding == KTI_AS_BYTE                               ? 1
									      : 4;
	struct kti_cursor bytes = fetch(leaf, leaf->data, size == 1 ? 1 : leaf->size);
	const char *text = "";

	if (bytes.left > most * size)
		kti_raise(leaf->q, KTI_ECORRUPT, "its size is corrupt");
	while (bytes.left >= size && !leaf->q->error) {
		uint64_t value = kti_take(&bytes, size);
		bool is_negative = size == 4 && decoding != KTI_AS_UINTS && (int32_t)value < 0;

		if (is_negative)
			value = 0 - kti_sign_extend(value, 32);
		if (decoding >= KTI_AS_SECONDS)
			value = from_ticks(leaf, decoding, value);
		text = join(leaf, text, "\t",
			    kti_arena_format(leaf->q->arena, "%s%" PRIu64, is_negative ? "-" : "",
					     value));
	}
	return text;
}

static const char *string(struct kti_leaf *leaf)
{
	struct kti_cursor bytes = fetch(leaf, leaf->data, leaf->size);

	return kti_arena_text(leaf->q->arena, (const char *)bytes.at, bytes.left);
}

/* A bitmap of `count` bits, as in "8080,9000-9010". */
static const char *bitmap(struct kti_leaf *leaf, uint64_t count)
{
	struct kti_cursor bits =
		fetch(leaf, kti_read_at(leaf->q, leaf->data, LONG), kti_bitmap_size(count, LONG));
	char *text = kti_arena_alloc(leaf->q->arena, 8 * bits.left + 1, sizeof("8388608,")),
	     *end = text;

	for (uint64_t bit = 0; bit < count && !leaf->q->error; bit++) {
		bool starts = !bit || !kti_bitmap_has(bits, LONG, bit - 1),
		     ends = bit + 1 == count || !kti_bitmap_has(bits, LONG, bit + 1);

		if (kti_bitmap_has(bits, LONG, bit) && (starts || ends))
			end += sprintf(end, "%s%" PRIu64,
				       end == text ? ""
				       : starts    ? ","
						   : "-",
				       bit);
	}
	return text;
}

/* ---- The other handlers. `what` is the argument that the table `others` gives each. */

/* A mask of CPUs may be shorter than its entry says, so `what` may name a variable with its length.
 */
static const char *large_bitmap(struct kti_leaf *leaf, const char *what)
{
	return bitmap(leaf,
		      what ? KTI_MIN(leaf->size, kti_read_at(leaf->q, address_of(leaf, what), 4))
			   : leaf->size);
}

static const char *int_variable(struct kti_leaf *leaf, const char *what)
{
	return signed_text(leaf, variable(leaf, what, 4));
}

static const char *long_variable(struct kti_leaf *leaf, const char *what)
{
	return unsigned_text(leaf, variable(leaf, what, LONG));
}

static const char *bool_variable(struct kti_leaf *leaf, const char *what)
{
	return variable(leaf, what, 1) ? "1" : "0";
}

static const char *constant(struct kti_leaf *leaf, const char *what)
{
	(void)leaf;
	return what;
}

/* A static key begins with its count. */
static const char *static_key(struct kti_leaf *leaf, const char *what)
{
	return (what ? variable(leaf, what, 4) : fetch_number(leaf, leaf->data, 4)) ? "1" : "0";
}

static const char *bpf_stats(struct kti_leaf *leaf, const char *what)
{
	return *static_key(leaf, what) == '0' ? "0"
					      : unknown(leaf, "a program may have turned it on");
}

/* Some settings shrank from an int to a byte, and their handlers kept their names. */
static const char *int_or_byte(struct kti_leaf *leaf, const char *what)
{
	(void)what;
	return numbers(leaf, leaf->size == 1 ? KTI_AS_BYTE : KTI_AS_INTS);
}

static const char *sysrq(struct kti_leaf *leaf, const char *what)
{
	if (leaf->data)
		return numbers(leaf, KTI_AS_INTS);
	return variable(leaf, "sysrq_always_enabled", 1) ? "1" : int_variable(leaf, what);
}

/* Some kernels print the setting and others its effect, and the dump does not say which. */
static const char *watchdog(struct kti_leaf *leaf, const char *what)
{
	bool is_set = fetch_number(leaf, leaf->data, 4);

	if (!leaf->from_image &&
	    is_set != !!(variable(leaf, "watchdog_enabled", LONG) & (uint64_t)(*what - '0')))
		return unknown(leaf, is_set ? "it is set to 1, but that watchdog is not running"
					    : "it is set to 0, but that watchdog is running");
	return is_set ? "1" : "0";
}

/* Two numbers of `size` bytes each: an array, or the low and high halves of one number. */
static const char *pair(struct kti_leaf *leaf, uint64_t address, size_t size, bool are_halves)
{
	struct kti_cursor bytes = fetch(leaf, address, 2 * size);
	uint64_t first = kti_take(&bytes, size), second = kti_take(&bytes, size);
	bool is_swapped = are_halves && bytes.big_endian;

	return kti_arena_format(leaf->q->arena, "%" PRIu64 "\t%" PRIu64,
				is_swapped ? second : first, is_swapped ? first : second);
}

/* Older kernels number the two sets of capabilities, where newer ones point to them. */
static const char *capabilities(struct kti_leaf *leaf, const char *what)
{
	(void)what;
	if (leaf->data == 1 || leaf->data == 2)
		leaf->data = address_of(leaf, leaf->data == 1 ? "usermodehelper_bset"
							      : "usermodehelper_inheritable");
	return pair(leaf, leaf->data, 4, kti_has(leaf->task, "cred.cap_bset.val"));
}

static const char *kexec_limit(struct kti_leaf *leaf, const char *what)
{
	struct kti_object limit = kti_struct_at(leaf->q, what, leaf->data);

	return signed_text(leaf,
			   fetch_number(leaf, kti_member(leaf->q, limit, "limit").address, 4));
}

/* The entry's data is the mode in some kernels and its structure in others. The entry's lower limit
 * is a member of that structure in both. */
static const char *emulation_mode(struct kti_leaf *leaf, const char *what)
{
	struct kti_object emulation = kti_struct_at(leaf->q, what, 0);

	emulation.address = kti_read(leaf->q, leaf->entry, "extra1") -
			    kti_member(leaf->q, emulation, "min").address;
	return signed_text(leaf, kti_read(leaf->q, emulation, "current_mode"));
}

static const char *uuid(struct kti_leaf *leaf, const char *what)
{
	struct kti_cursor bytes =
		leaf->data ? fetch(leaf, leaf->data, 16) : (struct kti_cursor){ 0 };
	const char *hex = kti_arena_hex(leaf->q->arena, bytes.at, bytes.left);

	if (!bytes.left || !bytes.at[8])
		return unknown(leaf, what);
	return kti_arena_format(leaf->q->arena, "%.8s-%.4s-%.4s-%.4s-%s", hex, hex + 8, hex + 12,
				hex + 16, hex + 20);
}

static const char *huge_pages(struct kti_leaf *leaf, const char *what)
{
	struct kti_object state = kti_struct_at(leaf->q, "hstate", address_of(leaf, "hstates"));

	state.address += variable(leaf, "default_hstate_idx", 4) * kti_sizeof(leaf->q, state);
	return unsigned_text(leaf,
			     fetch_number(leaf, kti_member(leaf->q, state, what).address, LONG));
}

static struct kti_object pointed_to(struct kti_leaf *leaf, const char *name, const char *tag)
{
	return kti_struct_at(leaf->q, tag, kti_read_at(leaf->q, address_of(leaf, name), LONG));
}

static const char *cad_pid(struct kti_leaf *leaf, const char *what)
{
	struct kti_object pid = pointed_to(leaf, what, "pid");

	if (kti_read(leaf->q, leaf->task, "thread_pid.level"))
		return unknown(leaf, "it depends on the namespace of process ids");
	return signed_text(
		leaf,
		pid.address ? kti_read(leaf->q, kti_follow(leaf->q, pid, "numbers"), "nr") : 0);
}

static const char *last_pid(struct kti_leaf *leaf, const char *what)
{
	return signed_text(
		leaf, kti_read(leaf->q, kti_linux_pid_namespace(leaf->q, leaf->task), what) - 1);
}

/* The strictest setting of the namespace and those around it counts. */
static const char *memfd_noexec(struct kti_leaf *leaf, const char *what)
{
	const int most_levels = 33;
	struct kti_object space = kti_linux_pid_namespace(leaf->q, leaf->task);
	uint64_t scope = 0;

	for (int i = 0; i < most_levels && space.address;
	     i++, space = kti_follow(leaf->q, space, "parent"))
		scope = KTI_MAX(scope, kti_read(leaf->q, space, what));
	return signed_text(leaf, scope);
}

static struct kti_object net_member(struct kti_leaf *leaf, const char *path)
{
	return kti_member(leaf->q, kti_member(leaf->q, leaf->task, "nsproxy.net_ns"), path);
}

static const char *net_text(struct kti_leaf *leaf, const char *what)
{
	return kti_read_text(leaf->q, net_member(leaf, what), "");
}

static const char *net_number(struct kti_leaf *leaf, const char *what)
{
	return unsigned_text(leaf, kti_read(leaf->q, net_member(leaf, what), ""));
}

/* A range of ports is two ints, or the two halves of one int. */
static const char *port_range(struct kti_leaf *leaf, const char *what)
{
	struct kti_object range = net_member(leaf, what);
	uint64_t size = kti_sizeof(leaf->q, range);

	return pair(leaf, range.address, size == 4 ? 2 : 4, size == 4);
}

static const char *group_range(struct kti_leaf *leaf, const char *what)
{
	if (kti_read(leaf->q, leaf->task, what))
		return unknown(leaf, "it depends on the user namespace's map of groups");
	leaf->size = 8;
	return numbers(leaf, KTI_AS_UINTS);
}

/* A namespace that shares the first one's table shows its size negated. */
static const char *table_size(struct kti_leaf *leaf, const char *what)
{
	struct kti_object ours = net_member(leaf, what),
			  first = kti_member(leaf->q, kti_global(leaf->q, "init_net", "struct net"),
					     what);
	bool is_shared =
		ours.address == first.address &&
		net_member(leaf, "ipv4").address !=
			kti_member(leaf->q, kti_global(leaf->q, "init_net", "struct net"), "ipv4")
				.address;
	uint64_t size = kti_read(leaf->q, ours, "") + 1;

	return signed_text(leaf, is_shared ? 0 - size : size);
}

static const char *names_on_list(struct kti_leaf *leaf, const char *list, const char *tag,
				 uint64_t flag)
{
	struct kti_query *q = leaf->q;
	struct kti_object head = kti_struct_at(q, "list_head", address_of(leaf, list));
	size_t damage = q->damage;
	const char *text = "";

	KTI_FOR(q, entry, kti_list(q, head, tag, "list"))
		if (!flag || kti_read(q, entry, "flags") & flag)
			text = join(leaf, text, " ", kti_read_text(q, entry, "name"));
	if (q->damage > damage)
		kti_raise(q, KTI_ECORRUPT, "%s is damaged", list);
	return text;
}

static const char *congestion_controls(struct kti_leaf *leaf, const char *what)
{
	const uint64_t not_restricted = 1;

	return names_on_list(leaf, "tcp_cong_list", "tcp_congestion_ops",
			     what ? not_restricted : 0);
}

static const char *upper_protocols(struct kti_leaf *leaf, const char *what)
{
	return names_on_list(leaf, what, "tcp_ulp_ops", 0);
}

static const char *default_qdisc(struct kti_leaf *leaf, const char *what)
{
	return kti_read_text(leaf->q, pointed_to(leaf, what, "Qdisc_ops"), "id");
}

static const char *packet_logger(struct kti_leaf *leaf, const char *what)
{
	struct kti_object logger = kti_element(leaf->q, net_member(leaf, what),
					       kti_read(leaf->q, leaf->entry, "extra1"));

	if (!kti_read(leaf->q, logger, ""))
		return "NONE";
	return kti_read_string(leaf->q, kti_read(leaf->q, logger, "name"), 64);
}

/* One handler serves a neighbour table's four times, and tells them apart by name. */
static const char *neighbour_time(struct kti_leaf *leaf, const char *what)
{
	(void)what;
	return numbers(leaf, strstr(leaf->name, "_ms")             ? KTI_AS_MS
			     : !strcmp(leaf->name, "retrans_time") ? KTI_AS_INTS
								   : KTI_AS_SECONDS);
}

/* A queue's length is kept in bytes, and shown in full Ethernet frames with their overhead. */
static const char *queue_length(struct kti_leaf *leaf, const char *what)
{
	const uint64_t line = kti_linux_of(leaf->q->program)->arch->cache_line ?: USUAL_CACHE_LINE;
	const char *const overheads[] = { "sk_buff", "skb_shared_info" };
	uint64_t frame = 1514;

	(void)what;
	for (size_t i = 0; i < KTI_COUNT(overheads); i++)
		frame += (kti_sizeof(leaf->q, kti_struct_at(leaf->q, overheads[i], 0)) + line - 1) /
			 line * line;
	return signed_text(leaf, fetch_number(leaf, leaf->data, 4) / frame);
}

static const struct {
	const char *handler;
	const char *(*decode)(struct kti_leaf *leaf, const char *what);
	const char *what;
	bool follows_pointers; /* which an image's copy of the data does not support */
} others[] = {
	{ "bpf_stats_handler", bpf_stats, NULL, false },
	{ "emulation_proc_handler", emulation_mode, "insn_emulation", true },
	{ "hugetlb_mempolicy_sysctl_handler", huge_pages, "max_huge_pages", false },
	{ "hugetlb_overcommit_handler", huge_pages, "nr_overcommit_huge_pages", false },
	{ "hugetlb_sysctl_handler", huge_pages, "max_huge_pages", false },
	{ "ipv4_fwd_update_priority", int_or_byte, NULL, false },
	{ "ipv4_local_port_range", port_range, "ipv4.ip_local_ports.range", true },
	{ "ipv4_ping_group_range", group_range, "cred.user_ns.level", true },
	{ "kexec_limit_handler", kexec_limit, "kexec_load_limit", false },
	{ "ndisc_ifinfo_sysctl_change", neighbour_time, NULL, false },
	{ "neigh_proc_base_reachable_time", neighbour_time, NULL, false },
	{ "neigh_proc_dointvec_unres_qlen", queue_length, NULL, false },
	{ "nf_conntrack_hash_sysctl", int_variable, "nf_conntrack_htable_size", true },
	{ "nf_hooks_lwtunnel_sysctl_handler", static_key, "nf_hooks_lwtunnel_enabled", false },
	{ "nf_log_proc_dostring", packet_logger, "nf.nf_loggers", true },
	{ "pid_mfd_noexec_dointvec_minmax", memfd_noexec, "memfd_noexec_scope", true },
	{ "pid_ns_ctl_handler", last_pid, "idr.idr_next", true },
	{ "proc_allowed_congestion_control", congestion_controls, "allowed", true },
	{ "proc_cap_handler", capabilities, NULL, false },
	{ "proc_do_cad_pid", cad_pid, "cad_pid", true },
	{ "proc_do_large_bitmap", large_bitmap, NULL, true },
	{ "proc_do_static_key", static_key, NULL, false },
	{ "proc_do_uuid", uuid, "it is made when it is read", true },
	{ "proc_fib_multipath_hash_policy", int_or_byte, NULL, false },
	{ "proc_fib_multipath_hash_seed", net_number,
	  "ipv4.sysctl_fib_multipath_hash_seed.user_seed", true },
	{ "proc_ipc_auto_msgmni", constant, "0", false },
	{ "proc_kprobes_optimization_handler", bool_variable, "kprobes_allow_optimization", false },
	{ "proc_nmi_watchdog", watchdog, "1", false },
	{ "proc_rt6_multipath_hash_policy", int_or_byte, NULL, false },
	{ "proc_soft_watchdog", watchdog, "2", false },
	{ "proc_taint", long_variable, "tainted_mask", false },
	{ "proc_tcp_available_congestion_control", congestion_controls, NULL, true },
	{ "proc_tcp_available_ulp", upper_protocols, "tcp_ulp_list", true },
	{ "proc_tcp_congestion_control", net_text, "ipv4.tcp_congestion_control.name", true },
	{ "proc_tcp_ehash_entries", table_size, "ipv4.tcp_death_row.hashinfo.ehash_mask", true },
	{ "proc_udp_hash_entries", table_size, "ipv4.udp_table.mask", true },
	{ "proc_watchdog", watchdog, "3", false },
	{ "proc_watchdog_cpumask", large_bitmap, "nr_cpu_ids", true },
	{ "proc_watchdog_thresh", int_variable, "watchdog_thresh", false },
	{ "set_default_qdisc", default_qdisc, "default_qdisc_ops", true },
	{ "sysctl_delayacct", int_variable, "delayacct_on", false },
	{ "sysctl_max_threads", int_variable, "max_threads", false },
	{ "sysctl_numa_balancing", int_variable, "sysctl_numa_balancing_mode", false },
	{ "sysctl_schedstats", static_key, "sched_schedstats", false },
	{ "sysrq_sysctl_handler", sysrq, "sysrq_enabled", false },
};

const char *kti_sysctl_decode(struct kti_leaf *leaf, const char *handler)
{
	enum kti_decoding decoding = kti_sysctl_decoding(handler);

	/* Unlike .bss, the kernel's .data has no page of zeros with a setting in it. */
	if (!leaf->from_image &&
	    kti_span_has(kti_linux_span(leaf->q->program, "_sdata", "_edata"), leaf->data))
		kti_linux_check_page(leaf->q, leaf->data, "its value");
	if (decoding != KTI_AS_OTHER)
		return decoding == KTI_AS_STRING ? string(leaf) : numbers(leaf, decoding);
	for (size_t i = 0; i < KTI_COUNT(others); i++)
		if (!strcmp(others[i].handler, handler) &&
		    !(leaf->from_image && others[i].follows_pointers))
			return others[i].decode(leaf, others[i].what);
	return unknown(leaf, "this version cannot tell what that handler prints");
}
