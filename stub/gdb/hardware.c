/* Hardware breakpoints and watchpoints. Each CPU loads them as it leaves libkt. */
#include "remote/code.h"
#include "stub/gdb/gdb.h"

KT_STUB_CODE;

static struct kt_point points[KT_ARCH_MAX_POINTS];
static struct kt_range asked[KT_ARCH_MAX_POINTS]; /* of which each point is a piece */
static unsigned used;                             /* a bit for each */

/* Sets of slots. The kernel's are as that CPU last entered libkt. */
static struct slots {
	uint16_t loaded, kernels;
} cpus[KT_MAX_CPUS];

static const char reasons[][8] = { "", "hwbreak", "watch", "rwatch", "awatch" };

static void arm_cpu(bool on)
{
	struct slots *cpu = &cpus[kt_port_cpu()];

	if (on)
		cpu->loaded = (uint16_t)(used & ~cpu->kernels);
	if (cpu->loaded)
		kt_arch_load_points(on ? points : NULL, cpu->loaded);
	if (!on)
		*cpu = (struct slots){ .kernels = (uint16_t)kt_arch_enabled_slots() };
}

static void reset(void)
{
	__builtin_memset(points, 0, sizeof(points));
	used = 0;
}

static bool hit(const struct kt_regs *regs, const struct kt_arch_step *step,
		struct kt_remote_stop *stop)
{
	int slot = kt_arch_point_hit(regs, points, step);

	if (slot >= 0) {
		stop->reason = reasons[points[slot].type];
		stop->address = points[slot].type == KT_POINT_EXECUTE ? 0 : asked[slot].address;
	}
	return slot != KT_NO_POINT;
}

static bool is_set(const struct kt_remote_stop *stop)
{
	for (size_t slot = 0; slot < KT_COUNT(points); slot++)
		if (stop->reason == reasons[points[slot].type] &&
		    stop->address == asked[slot].address)
			return true;
	return false;
}

static void remove(enum kt_point_type type, struct kt_range range)
{
	for (size_t slot = 0; slot < KT_COUNT(points); slot++) {
		if (points[slot].type == type && asked[slot].address == range.address &&
		    asked[slot].len == range.len) {
			points[slot].type = KT_POINT_UNUSED;
			used &= ~(1U << slot);
		}
	}
}

/* A range takes a slot for each aligned piece. Kernels take slots from the first, so we begin with
 * the last. */
static bool take_slots(enum kt_point_type type, struct kt_range range, uint64_t address)
{
	struct kt_range rest = { address, type == KT_POINT_EXECUTE ? 1 : range.len };
	unsigned taken = used;

	for (unsigned cpu = 0; cpu < KT_MAX_CPUS; cpu++)
		taken |= kt_stop_is_online(cpu) ? cpus[cpu].kernels : 0;
	for (unsigned slot = KT_COUNT(points); slot-- && rest.len;) {
		uint8_t size = sizeof(uintptr_t);

		if (taken >> slot & 1 || !kt_arch_slot_takes(slot, type))
			continue;
		while (size > rest.len || rest.address & (size - 1U))
			size /= 2;
		points[slot] = (struct kt_point){ rest.address, size, (uint8_t)type };
		asked[slot] = range;
		used |= 1U << slot;
		rest.address += size;
		rest.len -= size;
	}
	if (rest.len)
		remove(type, range);
	return !rest.len;
}

/* A CPU ignores an access's tag, and need not match a slot that has one. QEMU compares the tags. */
static bool insert(enum kt_point_type type, struct kt_range range)
{
	uint64_t plain = kt_arch_untag(range.address);

	return take_slots(type, range, plain) &&
	       (plain == range.address || take_slots(type, range, range.address));
}

static bool has_slots_for(enum kt_point_type type)
{
	for (unsigned slot = 0; slot < KT_COUNT(points); slot++)
		if (kt_arch_slot_takes(slot, type))
			return true;
	return false;
}

/* A condition after the range is left to gdb. */
static enum kt_request_result change(struct kt_remote *server, struct kt_scan *args)
{
	enum kt_point_type type = (enum kt_point_type)(server->in.packet.data[1] - '0');
	struct kt_range range = kt_scan_range(args);

	if (!has_slots_for(type))
		return KT_REQUEST_DATA;
	if (args->bad || !range.len)
		return KT_REQUEST_ERROR;
	remove(type, range);
	return kt_request_ok_if(
		*server->in.packet.data == 'z' ||
		((type != KT_POINT_EXECUTE || kt_can_break(range.address)) && insert(type, range)));
}

/* lldb asks. */
static enum kt_request_result count_slots(struct kt_remote *server, struct kt_scan *args)
{
	unsigned count = 0;

	(void)args;
	for (unsigned slot = 0; slot < KT_COUNT(points); slot++)
		count += kt_arch_slot_takes(slot, KT_POINT_WRITE);
	kt_packet_put_field(&server->reply, "num:", count);
	kt_packet_put_char(&server->reply, ';');
	return KT_REQUEST_DATA;
}

void kt_gdb_add_hardware(void)
{
	static const struct kt_request requests[] = {
		{ "Z1,", change },
		{ "Z2,", change },
		{ "Z3,", change },
		{ "Z4,", change },
		{ "z1,", change },
		{ "z2,", change },
		{ "z3,", change },
		{ "z4,", change },
		{ "qWatchpointSupportInfo", count_slots },
		{ 0 },
	};
	static const struct kt_remote_part part = { requests, ";hwbreak+" };
	static const struct kt_gdb_hardware hardware = { arm_cpu, reset, hit, is_set };

	kt_gdb.server.parts[KT_GDB_HARDWARE] = &part;
	kt_gdb.hardware = &hardware;
}
