/* A gdb server, seen as a core. libkt's stub and ours hand over a core's notes. QEMU has none, so
 * they are made from its CPUs, and its monitor says where the RAM is. */
#include <elf.h>
#include <kt/abi/service.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/arch/gdb.h"
#include "inspect/base/text.h"
#include "inspect/live/cache.h"
#include "inspect/live/live.h"
#include "remote/packet.h"

#define MAX_ANSWER (256 << 20)
#define MAX_CPUS 4096
#define MAX_READ 2048    /* what QEMU allows */
#define SERIAL_LINE 256  /* cache line: a UART costs time by the byte */
#define SOCKET_LINE 2048 /* cache line: an emulator costs time by the packet */
#define LOCK_TRIES 100
#define LOCK_WAIT_MS 5

struct space {
	struct kti_memory memory;
	struct kti_cache cache;
	struct remote *remote;
	bool is_physical;
};

struct remote {
	struct kti_live live;
	struct kti_link *link;
	struct kti_error *failure;
	bool is_stopped, reads_binary;
	bool escapes_nul, saw_zeros; /* If both are set, hex replies are shorter than binary ones,
					since they are run-length encoded. */
	struct space virtual, physical;
	struct kti_arena arena;          /* for one stop */
	KTI_VECTOR(struct kti_span) ram; /* empty if the server guards its devices itself */
};

static const char *text_of(struct kti_cursor reply)
{
	return (const char *)reply.at;
}

static struct kti_error *keep_failure(struct remote *remote, struct kti_error *err)
{
	if (!remote->failure)
		remote->failure = kti_error_copy(err);
	remote->live.has_failed = remote->failure;
	return err;
}

static KTI_PRINTF(3, 4) struct kti_error *ask(struct remote *remote, struct kti_cursor *reply,
					      const char *format, ...)
{
	va_list args;

	if (!remote->is_stopped)
		return kti_error(KTI_EFAILED, "the kernel is running");
	va_start(args, format);
	char *request = kti_vformat(format, args);
	va_end(args);

	struct kti_error *err = remote->link->ask(remote->link, request, reply);

	free(request);
	return keep_failure(remote, err);
}

static uint8_t take_binary(struct kti_cursor *data)
{
	uint8_t byte = (uint8_t)kti_take(data, 1);

	return byte == '}' ? (uint8_t)kti_take(data, 1) ^ 0x20 : byte;
}

/* ---- Memory */

static struct kti_error *choose_space(struct remote *remote, bool is_physical)
{
	struct kti_cursor reply;

	if (remote->link->is_physical == is_physical)
		return NULL;
	remote->link->is_physical = true; /* for a signal that comes in between */
	KTI_TRY(ask(remote, &reply, KTI_PHYSICAL_MODE "%d", is_physical));
	remote->link->is_physical = is_physical && !strcmp(text_of(reply), "OK");
	return remote->link->is_physical == is_physical
		       ? NULL
		       : kti_error(KTI_EABSENT, "this server does not give physical memory");
}

/* How many bytes from the address on are RAM. Nothing else is read, since a read can change a
 * device. */
static size_t ram_at(const struct remote *remote, uint64_t address, size_t len)
{
	KTI_EACH(span, &remote->ram)
		if (kti_span_has(*span, address))
			return KTI_MIN(len, span->start + span->size - address);
	return remote->ram.count ? 0 : len;
}

static struct kti_error *call(struct kti_live *live, const char *service, const void *args,
			      size_t len, struct kti_arena *arena, struct kti_cursor *answer);

/* A dump knows whether the kernel had no such memory, or it was left out or cut off. */
static struct kti_error *unreadable(const struct space *space, uint64_t address)
{
	struct remote *remote = space->remote;
	struct kti_arena arena = { 0 };
	const char *text = kti_arena_format(&arena, "0x%" PRIx64, address);
	struct kti_cursor why = { 0 };

	if (remote->live.is_dump)
		kti_error_free(call(&remote->live, "why", text, strlen(text), &arena, &why));

	uint64_t code = kti_take(&why, 1);
	struct kti_error *err =
		code >= KTI_EUNMAPPED && code <= KTI_ECORRUPT
			? kti_error((enum kti_code)code, "%.*s", (int)why.left, text_of(why))
			: kti_error(space->is_physical ? KTI_EABSENT : KTI_EUNMAPPED,
				    "%saddress %s cannot be read",
				    space->is_physical ? "physical " : "", text);

	kti_arena_free(&arena);
	return err;
}

static bool wants_binary(const struct remote *remote)
{
	return remote->reads_binary && !(remote->escapes_nul && remote->saw_zeros);
}

static struct kti_error *ask_memory(const struct space *space, uint64_t address, size_t len,
				    struct kti_cursor *reply)
{
	struct remote *remote = space->remote;
	struct kti_link *link = remote->link;
	char request[sizeof("x,") + 4 * sizeof(uint64_t)];

	snprintf(request, sizeof(request), "%c%" PRIx64 ",%zx", wants_binary(remote) ? 'x' : 'm',
		 address, len);
	if (space->is_physical && remote->ram.count && remote->is_stopped && link->ask_physical)
		return keep_failure(remote, link->ask_physical(link, request, reply));
	KTI_TRY(choose_space(remote, space->is_physical));
	return ask(remote, reply, "%s", request);
}

static bool is_mostly_zeros(const uint8_t *bytes, size_t len)
{
	size_t zeros = 0;

	for (size_t i = 0; i < len; i++)
		zeros += !bytes[i];
	return zeros > len / 2;
}

static struct kti_error *read_some(struct kti_memory *memory, uint64_t address, void *buffer,
				   size_t *len)
{
	const struct space *space = KTI_CONTAINER(memory, struct space, memory);
	struct remote *remote = space->remote;
	struct kti_cursor reply = { 0 };

	*len = KTI_MIN(*len, MAX_READ);
	if (space->is_physical && !(*len = ram_at(remote, address, *len)))
		return kti_error(KTI_EABSENT, "physical address 0x%" PRIx64 " is not RAM", address);
	KTI_TRY(ask_memory(space, address, *len, &reply));
	if (wants_binary(remote)) {
		remote->escapes_nul |= memmem(reply.at, reply.left, "} ", 2) != NULL;

		size_t room = kti_take(&reply, 1) == 'b' ? *len : 0;

		for (*len = 0; reply.left && *len < room; ++*len)
			((uint8_t *)buffer)[*len] = take_binary(&reply);
	} else {
		struct kt_scan hex = { text_of(reply), text_of(reply) + reply.left,
				       reply.left % 2 };

		*len = KTI_MIN(*len, reply.left / 2);
		kt_scan_hex(&hex, buffer, *len);
		*len = hex.bad ? 0 : *len;
	}
	remote->saw_zeros = is_mostly_zeros(buffer, *len);
	return *len ? NULL : unreadable(space, address);
}

static void forget(struct remote *remote)
{
	kti_cache_clear(&remote->virtual.cache);
	kti_cache_clear(&remote->physical.cache);
	remote->live.changes++;
}

/* ---- Running */

static struct kti_error *wait_for(struct kti_live *live, int ms)
{
	struct remote *remote = (struct remote *)live;

	if (!remote->link->run)
		return kti_error(KTI_EFAILED, "the kernel has to run for that, and gdb holds it");
	forget(remote);

	struct kti_error *err = remote->link->run(remote->link, ms, live->while_running);

	live->has_died = remote->link->has_died;
	return keep_failure(remote, err);
}

static struct kti_error *release(struct kti_live *live)
{
	struct remote *remote = (struct remote *)live;

	if (remote->link->release)
		kti_error_free(keep_failure(remote, remote->link->release(remote->link)));
	else
		kti_error_free(choose_space(remote, false));

	struct kti_error *failure = remote->failure;

	remote->failure = NULL;
	remote->is_stopped = live->has_failed = live->has_died = false;
	forget(remote);
	return failure;
}

static void close_remote(struct kti_live *live)
{
	struct remote *remote = (struct remote *)live;

	kti_error_free(release(live));
	if (remote->link->close)
		remote->link->close(remote->link);
	kti_arena_free(&remote->arena);
	free(remote);
}

/* ---- Services */

static struct kti_error *call(struct kti_live *live, const char *service, const void *args,
			      size_t len, struct kti_arena *arena, struct kti_cursor *answer)
{
	struct remote *remote = (struct remote *)live;
	const char *hex = kti_arena_hex(arena, args, len);
	KTI_VECTOR(uint8_t) all = { 0 };
	uint64_t kind = KT_SERVICE_MORE;

	if (len > KT_SERVICE_MAX_ARGS)
		return kti_error(KTI_EFAILED, "that is too long to send");
	for (int tries = 0; kind == KT_SERVICE_MORE || kind == KT_SERVICE_LOCKED;) {
		struct kti_cursor reply = { 0 };

		if (kind == KT_SERVICE_LOCKED && ++tries == LOCK_TRIES)
			return kti_error(KTI_EFAILED,
					 "a thread holds libkt's lock, and does not let go");
		KTI_TRY(kind == KT_SERVICE_LOCKED ? wait_for(live, LOCK_WAIT_MS)
						  : kti_check_interrupt());
		KTI_TRY(ask(remote, &reply, KT_SERVICE_REQUEST "%s:%zx:%s", service, all.count,
			    hex));
		if (!reply.left)
			return kti_error(KTI_ENOTFOUND, "the target has no %s service", service);
		kind = kti_take(&reply, 1);
		if (kind == KT_SERVICE_MORE && (!reply.left || all.count > MAX_ANSWER))
			break;
		if (kind == KT_SERVICE_REFUSED)
			return kti_error(KTI_EFAILED, "%s", text_of(reply));
		while (reply.left)
			*KTI_PUSH(arena, &all) = take_binary(&reply);
	}
	if (answer)
		*answer = (struct kti_cursor){ .at = all.items, .left = all.count };
	else
		forget(remote);
	return kind == KT_SERVICE_LAST
		       ? NULL
		       : kti_error(KTI_ECORRUPT, "the target's %s service failed", service);
}

/* ---- Looking */

static struct kti_error *add_cpus(struct remote *remote, struct kti_arena *arena,
				  struct kti_core *core)
{
	KTI_VECTOR(const char *) ids = { 0 };
	const char *in_kernel = NULL;
	struct kti_cursor reply;

	KTI_TRY(ask(remote, &reply, "qfThreadInfo"));
	while (kti_take(&reply, 1) == 'm' && reply.left && ids.count < MAX_CPUS) {
		for (char *rest = kti_arena_text(arena, text_of(reply), reply.left); rest;)
			*KTI_PUSH(arena, &ids) = strsep(&rest, ",");
		KTI_TRY(ask(remote, &reply, "qsThreadInfo"));
	}
	for (const char **id = ids.items; id && id < ids.items + ids.count; id++) {
		KTI_TRY(ask(remote, &reply, "Hg%s", *id));
		if (strcmp(text_of(reply), "OK") != 0)
			continue;
		KTI_TRY(ask(remote, &reply, "g"));

		struct kti_regs regs = kti_regs_from_reply(core->arch, reply);

		if (kti_regs_has(&regs, core->arch->pc))
			*KTI_PUSH(arena, &core->notes) =
				kti_prstatus_note(core->arch, &regs, 0, arena);
		if (!in_kernel && kti_is_upper_half(core->arch, regs.value[core->arch->pc]))
			in_kernel = *id;
	}
	/* Virtual memory is that of the chosen CPU. */
	return in_kernel ? ask(remote, &reply, "Hg%s", in_kernel) : NULL;
}

/* A line is like "  0000000000100000-000000001fffffff (prio 0, ram): pc.ram @...". */
static struct kti_error *find_ram(struct remote *remote)
{
	static const char command[] = "info mtree -f";
	struct kti_cursor reply;

	KTI_TRY(ask(remote, &reply, "qRcmd,%s",
		    kti_arena_hex(&remote->arena, command, sizeof(command) - 1)));

	const char *line = strstr(text_of(reply), "AS \"memory\"");

	for (char *end; line && (line = strchr(line, '\n')) && !kti_after(++line, "FlatView");) {
		uint64_t start = strtoull(line, &end, 16),
			 last = *end == '-' ? strtoull(end + 1, &end, 16) : 0;

		if (last > start && kti_after(end + strcspn(end, ",\n"), ", ram)"))
			*KTI_PUSH(&remote->arena, &remote->ram) =
				(struct kti_span){ start, last - start + 1 };
	}
	return NULL;
}

static struct kti_error *look_at_qemu(struct remote *remote, struct kti_arena *arena,
				      struct kti_core *core)
{
	struct kti_cursor reply;

	KTI_TRY(ask(remote, &reply, "qqemu.PhyMemMode"));
	if (reply.left != 1)
		return kti_error(KTI_EFAILED,
				 "this gdb server is not QEMU's, nor that of a libkt kernel "
				 "that has called kt_panic_init and kt_gdb_enable");
	remote->link->is_physical = *reply.at == '1';
	KTI_TRY(find_ram(remote));
	if (!remote->ram.count)
		return kti_error(KTI_EFAILED, "QEMU's monitor does not say where the RAM is");
	KTI_EACH(span, &remote->ram)
		*KTI_PUSH(arena, &core->ranges) = *span;
	core->format = "running QEMU guest";
	return add_cpus(remote, arena, core);
}

static struct kti_error *look(struct kti_live *live, struct kti_arena *arena, struct kti_core *core)
{
	struct remote *remote = (struct remote *)live;
	struct kti_cursor reply, notes = { 0 };

	remote->is_stopped = true;
	kti_arena_free(&remote->arena);
	memset(&remote->ram, 0, sizeof(remote->ram));
	KTI_TRY(ask(remote, &reply, "qXfer:features:read:target.xml:0,200"));
	*core = (struct kti_core){ .arch = kti_arch_described(text_of(reply)),
				   .format = "running kernel",
				   .live = live,
				   .virtual = &remote->virtual.cache.memory,
				   .physical = &remote->physical.cache.memory };
	KTI_TRY(kti_arch_require(core->arch, "the server's machine is unknown"));

	struct kti_error *err = call(live, "notes", "", 0, arena, &notes);

	remote->reads_binary = !err;
	if (!err && (live->is_dump = kti_succeeded(call(live, "dump", "", 0, arena, &reply))))
		core->format = "served dump";
	remote->link->is_dump = live->is_dump;
	while (!err && live->is_dump && reply.left) {
		uint64_t start = kti_take(&reply, 8);

		*KTI_PUSH(arena, &core->ranges) = (struct kti_span){ start, kti_take(&reply, 8) };
	}
	kti_cache_init(&remote->virtual.cache, &remote->virtual.memory, SERIAL_LINE);
	kti_cache_init(&remote->physical.cache, &remote->physical.memory, SOCKET_LINE);
	for (struct kti_note note; kti_take_note(&notes, &note);)
		*KTI_PUSH(arena, &core->notes) = note;
	if (!kti_error_is(err, KTI_ENOTFOUND))
		return err;
	kti_error_free(err);
	return look_at_qemu(remote, arena, core);
}

struct kti_live *kti_remote_new(struct kti_link *link)
{
	static const struct kti_live_ops ops = { look, call, wait_for, release, close_remote };
	struct remote *remote = kti_alloc(1, sizeof(*remote));

	*remote = (struct remote){
		.live = { .ops = &ops, .uncached = &remote->physical.memory },
		.link = link,
		.virtual = { .memory.read_some = read_some, .remote = remote },
		.physical = { .memory.read_some = read_some,
			      .remote = remote,
			      .is_physical = true },
	};
	return &remote->live;
}
