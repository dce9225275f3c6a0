/* ftrace's instances, each with a ring for each CPU, and perhaps a snapshot of those. */
#include "inspect/os/linux/ftrace/ftrace.h"
#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/time/wall.h"

#define MAX_PAGE_SIZE (1 << 24)
#define INSTANCES "ftrace's instances"

static const struct clock {
	const char *function, *name;
	enum kti_time_scale scale;
	enum kti_linux_clock source;
} clocks[] = {
	{ "trace_clock_local", "local", KTI_NS_SINCE_BOOT, KTI_LINUX_LOCAL },
	{ "trace_clock_global", "global", KTI_NS_SINCE_BOOT, KTI_LINUX_LOCAL },
	{ "trace_clock", "perf", KTI_NS_SINCE_BOOT, KTI_LINUX_LOCAL },
	{ "ktime_get_mono_fast_ns", "mono", KTI_NS_SINCE_BOOT, KTI_LINUX_MONOTONIC },
	{ "ktime_get_raw_fast_ns", "mono_raw", KTI_NS_SINCE_BOOT, KTI_LINUX_RAW },
	{ "ktime_get_boot_fast_ns", "boot", KTI_NS_SINCE_BOOT, KTI_LINUX_BOOTTIME },
	{ "ktime_get_tai_fast_ns", "tai", KTI_NS_SINCE_OTHER, KTI_LINUX_TAI },
	{ "trace_clock_counter", "counter", KTI_TICKS, KTI_LINUX_NO_CLOCK },
	{ "trace_clock_jiffies", "uptime", KTI_TICKS, KTI_LINUX_NO_CLOCK },
};

struct opener {
	struct kti_query *q;
	struct kti_ftrace *ftrace;
	struct kti_trace *trace;
	kti_cpus cpus;
	uint64_t offset_flag, address_flag, parent_flag;
};

static struct clock clock_of(struct kti_query *q, struct kti_object buffer)
{
	uint64_t address = kti_read(q, buffer, "clock");

	for (size_t i = 0; i < KTI_COUNT(clocks); i++) {
		const struct kti_symbol *function =
			kti_program_symbol(q->program, clocks[i].function);

		if (function && function->address == address)
			return clocks[i];
	}

	const struct kti_linux_arch *arch = kti_linux_of(buffer.program)->arch;
	const struct kti_symbol *own =
		arch->trace_clock_function
			? kti_program_symbol(buffer.program, arch->trace_clock_function)
			: NULL;

	return (struct clock){ .name = own && own->address == address ? arch->trace_clock_name
								      : "unknown",
			       .scale = KTI_TICKS };
}

static size_t page_size_of(struct kti_query *q, struct kti_object buffer)
{
	uint64_t order = kti_has(buffer, "subbuf_order") ? kti_read(q, buffer, "subbuf_order") : 0;
	uint64_t size = kti_linux_of(q->program)->page_size;

	if (order >= 32 || size > (uint64_t)MAX_PAGE_SIZE >> order)
		kti_raise(q, KTI_ECORRUPT, "the size of its pages is corrupt");
	return q->error ? 0 : size << order;
}

/* Keep the first error of an instance, which is reported only if the instance is read, and go on.
 */
static void note_damage(struct kti_query *q, struct kti_instance *instance)
{
	if (q->error && !instance->damage)
		instance->damage = kti_arena_format(q->arena, "%s", q->error->message);
	kti_worked(q);
}

/* A trace needs no time of day, so a failure to learn that is no damage. */
static const struct kti_wall_clock *wall_clock_of(struct kti_query *q, struct clock clock)
{
	struct kti_query quiet = { .program = q->program, .arena = q->arena };
	struct kti_wall_clock *wall = KTI_NEW(q->arena, struct kti_wall_clock);

	*wall = kti_linux_wall_clock(&quiet, clock.source);
	kti_error_free(quiet.error);
	return wall;
}

static void add_streams(struct opener *opener, struct kti_instance *instance,
			struct kti_object buffer, struct kti_ftrace_options options)
{
	struct kti_query *q = opener->q;
	struct clock clock = clock_of(q, buffer);
	size_t page_size = page_size_of(q, buffer);
	struct kti_object rings = kti_member(q, buffer, "buffers");

	if (q->error)
		return;

	const struct kti_wall_clock *wall =
		options.is_from_earlier_boot ? NULL : wall_clock_of(q, clock);

	KTI_EACH(cpu, &opener->cpus) {
		struct kti_object ring = kti_follow(q, kti_element(q, rings, *cpu), "");

		note_damage(q, instance);
		if (!ring.address) /* The CPU was never online. */
			continue;

		struct kti_ftrace_stream *stream = KTI_NEW(q->arena, struct kti_ftrace_stream);

		*stream = (struct kti_ftrace_stream){
			.public = { .instance = instance->name,
				    .cpu = (int)*cpu,
				    .page_size = page_size,
				    .clock = clock.name,
				    .wall = wall,
				    .scale = options.is_from_earlier_boot && !clock.scale
						     ? KTI_NS_SINCE_OTHER
						     : clock.scale },
			.ftrace = opener->ftrace,
			.options = options,
			.ring.peers = opener->cpus.count - 1,
		};
		kti_ftrace_stream_open(q, stream, ring);
		note_damage(q, instance);
		*KTI_PUSH(q->arena, &instance->streams) = &stream->public;
	}
}

static void add_instance(struct opener *opener, struct kti_object array, const char *name,
			 const char *path)
{
	struct kti_query *q = opener->q;
	struct kti_instance *instance = KTI_PUSH(q->arena, &opener->trace->instances);
	uint64_t flags = kti_read(q, array, "trace_flags");
	struct kti_ftrace_options options = {
		.symbol_offset = flags & opener->offset_flag,
		.symbol_address = flags & opener->address_flag,
		.parent = flags & opener->parent_flag,
		.is_from_earlier_boot =
			kti_has(array, "text_delta") && kti_read(q, array, "text_delta"),
	};

	instance->name = name;
	add_streams(opener, instance, kti_follow(q, array, path), options);
	instance->tracer = kti_ftrace_name(q, array, "current_trace.name");
	note_damage(q, instance);
}

static void add_array(struct opener *opener, struct kti_object array, bool is_default)
{
	struct kti_query *q = opener->q;
	const char *name = is_default ? "default" : kti_ftrace_name(q, array, "name");

	/* These names mean something else to --instance. */
	if (!is_default && (!strcmp(name, "all") || !strcmp(name, "default")))
		name = kti_arena_format(q->arena, "instances/%s", name);
	if (!q->error)
		add_instance(opener, array, name,
			     kti_has(array, "array_buffer") ? "array_buffer.buffer"
							    : "trace_buffer.buffer");
	if (kti_has(array, "allocated_snapshot") && kti_read(q, array, "allocated_snapshot"))
		add_instance(opener, array, kti_arena_format(q->arena, "%s/snapshot", name),
			     kti_has(array, "max_buffer") ? "max_buffer.buffer"
							  : "snapshot_buffer.buffer");
	kti_survive(q, INSTANCES);
}

static void add_arrays(struct opener *opener)
{
	struct kti_query *q = opener->q;
	struct kti_object global = kti_global(q, "global_trace", "struct trace_array");
	struct kti_object head = kti_global(q, "ftrace_trace_arrays", "struct list_head");
	kti_objects arrays = { 0 };

	if (q->error)
		return;
	add_array(opener, global, true);
	kti_ftrace_oldest_first(q, kti_named(kti_list(q, head, "trace_array", "list"), INSTANCES),
				&arrays);
	kti_survive(q, INSTANCES);
	KTI_EACH(array, &arrays)
		if (array->address != global.address)
			add_array(opener, *array, false);
}

static size_t place_in_header(struct kti_query *q, struct kti_object entry, const char *member,
			      size_t size)
{
	uint64_t offset = kti_member(q, entry, member).address;

	if (offset > KTI_FTRACE_LEAST_RECORD - size)
		kti_raise(q, KTI_EFAILED,
			  "this kernel's records have their %s in a place that we do not know",
			  member);
	return offset;
}

static uint64_t option(struct kti_query *q, const char *bit, uint64_t otherwise)
{
	uint64_t mask = (uint64_t)1 << kti_constant(q, bit) % 64;

	return kti_worked(q) ? mask : otherwise;
}

static void learn_layout(struct opener *opener)
{
	struct kti_query *q = opener->q;

	opener->offset_flag = option(q, "TRACE_ITER_SYM_OFFSET_BIT", 0);
	opener->address_flag = option(q, "TRACE_ITER_SYM_ADDR_BIT", 0);
	opener->parent_flag = option(q, "TRACE_ITER_PRINT_PARENT_BIT", UINT64_MAX);

	struct kti_object entry = kti_struct_at(q, "trace_entry", 0);

	opener->ftrace->header = (struct kti_ftrace_header){
		.type = place_in_header(q, entry, "type", 2),
		.flags = place_in_header(q, entry, "flags", 1),
		.preempt_count = place_in_header(q, entry, "preempt_count", 1),
		.pid = place_in_header(q, entry, "pid", 4),
	};
}

static void close_trace(struct kti_trace *trace)
{
	struct kti_ftrace *ftrace = trace->own;

	kti_map_free(&ftrace->alive);
	kti_map_free(&ftrace->pids);
	kti_map_free(&ftrace->constants.known);
	kti_map_free(&ftrace->threads);
	kti_map_free(&ftrace->printer.strings);
}

static void open_trace(struct kti_query *q, struct kti_trace *trace)
{
	struct kti_program *program = q->program;
	struct kti_arena *arena = q->arena;
	struct kti_ftrace *ftrace = KTI_NEW(arena, struct kti_ftrace);
	struct opener opener = { .q = q, .ftrace = ftrace, .trace = trace };

	kti_linux_cpus(q, &opener.cpus);
	if (!kti_program_symbol(program, "global_trace"))
		kti_raise(q, KTI_ENOTFOUND, "this kernel was built without ftrace");
	if (q->error)
		return;
	ftrace->program = ftrace->symbols.program = ftrace->constants.program = program;
	ftrace->arena = ftrace->symbols.arena = ftrace->constants.arena = arena;
	ftrace->printer.symbols = &ftrace->symbols;
	*trace = (struct kti_trace){ .boot_wall_ns = KTI_UNKNOWN,
				     .origin = "ftrace",
				     .boot_id = kti_linux_boot_id(program, arena),
				     .has_no_samples = true,
				     .list_files = kti_ftrace_list_files,
				     .close = close_trace,
				     .own = ftrace };
	kti_ftrace_find_threads(ftrace);
	learn_layout(&opener);
	if (q->error)
		return;
	kti_ftrace_list_types(q, ftrace);
	add_arrays(&opener);
}

const struct kti_subject kti_linux_ftrace_subject = { .trace = open_trace };
