/* ftrace's instances, each with a ring for each CPU, and perhaps a snapshot of those. */
#include "inspect/kernel/linux/ftrace/ftrace.h"

#define MAX_PAGE_SIZE (1 << 24)

static const struct clock {
	const char *function, *name;
	enum kti_time_scale scale;
} clocks[] = {
	{ "trace_clock_local", "local", KTI_NS_SINCE_BOOT },
	{ "trace_clock_global", "global", KTI_NS_SINCE_BOOT },
	{ "trace_clock", "perf", KTI_NS_SINCE_BOOT },
	{ "ktime_get_mono_fast_ns", "mono", KTI_NS_SINCE_BOOT },
	{ "ktime_get_raw_fast_ns", "mono_raw", KTI_NS_SINCE_BOOT },
	{ "ktime_get_boot_fast_ns", "boot", KTI_NS_SINCE_BOOT },
	{ "ktime_get_tai_fast_ns", "tai", KTI_NS_SINCE_OTHER },
	{ "trace_clock_counter", "counter", KTI_TICKS },
	{ "trace_clock_jiffies", "uptime", KTI_TICKS },
	{ "trace_clock_x86_tsc", "x86-tsc", KTI_TICKS },
};

struct opener {
	struct kti_ftrace *ftrace;
	struct kti_trace *trace;
	kti_cpus cpus;
	uint64_t offset_flag, address_flag, parent_flag;
};

static struct clock clock_of(struct kti_object buffer, struct kti_error **err)
{
	uint64_t address = kti_read(buffer, "clock", err);

	for (size_t i = 0; i < KTI_COUNT(clocks); i++) {
		const struct kti_symbol *function =
			kti_program_symbol(buffer.program, clocks[i].function);

		if (function && function->address == address)
			return clocks[i];
	}
	return (struct clock){ .name = "unknown", .scale = KTI_TICKS };
}

static size_t page_size_of(struct kti_object buffer, struct kti_error **err)
{
	uint64_t order =
		kti_has(buffer, "subbuf_order") ? kti_read(buffer, "subbuf_order", err) : 0;
	uint64_t size = kti_linux_of(buffer.program)->page_size;

	if (order >= 32 || size > (uint64_t)MAX_PAGE_SIZE >> order)
		kti_fail(err, kti_error(KTI_ECORRUPT, "the size of its pages is corrupt"));
	return *err ? 0 : size << order;
}

static void add_streams(struct opener *opener, struct kti_instance *instance,
			struct kti_object buffer, struct kti_ftrace_options options,
			struct kti_error **damage)
{
	struct kti_arena *arena = opener->ftrace->arena;
	struct clock clock = clock_of(buffer, damage);
	size_t page_size = page_size_of(buffer, damage);
	struct kti_object rings = kti_member(buffer, "buffers", damage);

	if (*damage)
		return;
	KTI_EACH(cpu, &opener->cpus) {
		struct kti_error *err = NULL;
		struct kti_object ring = kti_follow(kti_element(rings, *cpu, &err), "", &err);

		kti_fail(damage, err);
		if (!ring.address) /* The CPU was never online. */
			continue;

		struct kti_ftrace_stream *stream = KTI_NEW(arena, struct kti_ftrace_stream);

		*stream = (struct kti_ftrace_stream){
			.public = { .instance = instance->name,
				    .cpu = (int)*cpu,
				    .page_size = page_size,
				    .clock = clock.name,
				    .scale = options.is_from_earlier_boot && !clock.scale
						     ? KTI_NS_SINCE_OTHER
						     : clock.scale },
			.ftrace = opener->ftrace,
			.options = options,
		};
		kti_fail(damage, kti_ftrace_stream_open(stream, ring));
		*KTI_PUSH(arena, &instance->streams) = &stream->public;
	}
}

static void add_instance(struct opener *opener, struct kti_object array, const char *name,
			 const char *path)
{
	struct kti_arena *arena = opener->ftrace->arena;
	struct kti_instance *instance = KTI_PUSH(arena, &opener->trace->instances);
	struct kti_error *err = NULL;
	uint64_t flags = kti_read(array, "trace_flags", &err);
	struct kti_ftrace_options options = {
		.symbol_offset = flags & opener->offset_flag,
		.symbol_address = flags & opener->address_flag,
		.parent = flags & opener->parent_flag,
		.is_from_earlier_boot =
			kti_has(array, "text_delta") && kti_read(array, "text_delta", &err),
	};

	instance->name = name;
	add_streams(opener, instance, kti_follow(array, path, &err), options, &err);
	instance->tracer =
		kti_read_string(array.program, kti_read(array, "current_trace.name", &err),
				KTI_FTRACE_MAX_NAME, arena, &err);
	if (err)
		instance->damage = kti_error_to_text(arena, err);
}

static struct kti_error *add_array(struct opener *opener, struct kti_object array, bool is_default)
{
	struct kti_arena *arena = opener->ftrace->arena;
	struct kti_error *err = NULL;
	const char *name = is_default
				   ? "default"
				   : kti_read_string(array.program, kti_read(array, "name", &err),
						     KTI_FTRACE_MAX_NAME, arena, &err);

	KTI_TRY(err);
	/* These mean something else to --instance. */
	if (!is_default && (!strcmp(name, "all") || !strcmp(name, "default")))
		name = kti_arena_format(arena, "instances/%s", name);
	add_instance(opener, array, name,
		     kti_has(array, "array_buffer") ? "array_buffer.buffer"
						    : "trace_buffer.buffer");
	if (kti_has(array, "allocated_snapshot") && kti_read(array, "allocated_snapshot", &err))
		add_instance(opener, array, kti_arena_format(arena, "%s/snapshot", name),
			     kti_has(array, "max_buffer") ? "max_buffer.buffer"
							  : "snapshot_buffer.buffer");
	return err;
}

/* The kernel's list has the newest first. */
static struct kti_error *add_arrays(struct opener *opener)
{
	struct kti_program *program = opener->ftrace->program;
	struct kti_error *err = NULL;
	struct kti_object global = kti_struct_at(
		program, "trace_array", kti_linux_address(program, "global_trace", &err), &err);
	struct kti_object head =
		kti_struct_at(program, "list_head",
			      kti_linux_address(program, "ftrace_trace_arrays", &err), &err);
	kti_objects arrays = { 0 };

	KTI_TRY(err);
	err = add_array(opener, global, true);
	kti_fail(&err,
		 kti_list_collect(head, "trace_array", "list", opener->ftrace->arena, &arrays));
	while (arrays.count--)
		if (arrays.items[arrays.count].address != global.address)
			kti_fail(&err, add_array(opener, arrays.items[arrays.count], false));
	return kti_error_wrap(err, "ftrace's instances");
}

static size_t place_in_header(struct kti_object entry, const char *member, size_t size,
			      struct kti_error **err)
{
	uint64_t offset = kti_member(entry, member, err).address;

	if (offset > KTI_FTRACE_LEAST_RECORD - size)
		kti_fail(
			err,
			kti_error(
				KTI_EFAILED,
				"this kernel's records have their %s in a place that we do not know",
				member));
	return offset;
}

static uint64_t option(struct kti_program *program, const char *bit, uint64_t otherwise)
{
	struct kti_error *err = NULL;
	uint64_t mask = (uint64_t)1 << kti_constant(program, bit, &err) % 64;

	return kti_succeeded(err) ? mask : otherwise;
}

static struct kti_error *learn_layout(struct opener *opener)
{
	struct kti_program *program = opener->ftrace->program;
	struct kti_error *err = NULL;
	struct kti_object entry = kti_struct_at(program, "trace_entry", 0, &err);

	opener->ftrace->header = (struct kti_ftrace_header){
		.type = place_in_header(entry, "type", 2, &err),
		.flags = place_in_header(entry, "flags", 1, &err),
		.preempt_count = place_in_header(entry, "preempt_count", 1, &err),
		.pid = place_in_header(entry, "pid", 4, &err),
	};
	opener->offset_flag = option(program, "TRACE_ITER_SYM_OFFSET_BIT", 0);
	opener->address_flag = option(program, "TRACE_ITER_SYM_ADDR_BIT", 0);
	opener->parent_flag = option(program, "TRACE_ITER_PRINT_PARENT_BIT", UINT64_MAX);
	return err;
}

static void close_trace(struct kti_trace *trace)
{
	struct kti_ftrace *ftrace = trace->own;

	kti_map_free(&ftrace->alive);
	kti_map_free(&ftrace->constants.known);
	kti_map_free(&ftrace->threads);
	kti_map_free(&ftrace->printer.strings);
}

struct kti_error *kti_linux_trace(struct kti_target *target, struct kti_arena *arena,
				  struct kti_trace *trace)
{
	struct kti_program *program = &target->program;
	struct kti_ftrace *ftrace = KTI_NEW(arena, struct kti_ftrace);
	struct opener opener = { .ftrace = ftrace, .trace = trace };

	KTI_TRY(kti_linux_cpus(program, arena, &opener.cpus));
	if (!kti_program_symbol(program, "global_trace"))
		return kti_error(KTI_ENOTFOUND, "this kernel was built without ftrace");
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
	kti_program_prefer(program, "ring_buffer_lock_reserve");
	kti_program_prefer(program, "trace_event_raw_init");
	KTI_TRY(learn_layout(&opener));

	struct kti_error *err = kti_ftrace_list_types(ftrace);

	kti_fail(&err, add_arrays(&opener));
	return err;
}
