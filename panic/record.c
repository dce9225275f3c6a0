#include "panic/record.h"
#include "panic/cause.h"
#include "panic/config.h"
#include "panic/items.h"
#include "panic/parts.h"
#include "panic/reports.h"
#include "panic/stack.h"
#include "stub/log/log.h"

#define LOG_TAIL_LINES 16
#define TEXT_OFFSET 24
#define LOG_TEXT_OFFSET (20 + KT_PART_NAME_SIZE)

/* Enough for the host to find the caller of a function that has not set up its frame. */
#define STACK_TOP_SIZE 128

struct builder {
	struct kt_encoder encoder;
	uint8_t *bytes;
	struct kt_thread_walk walk;
	uint64_t time_ns;
};

/* It stores by the encoder's count, so the next item overwrites one that a fault left open. */
static void store(void *sink, const void *bytes, size_t len)
{
	struct builder *builder = sink;

	__builtin_memcpy(builder->bytes + builder->encoder.len + builder->encoder.item_len, bytes,
			 len);
}

static void add_time(void *arg)
{
	struct builder *builder = arg;

	builder->time_ns = kt_port_time_ns();
}

static void add_system(void *arg)
{
	struct builder *builder = arg;

	kt_encode_system(&builder->encoder);
}

static void add_cause(struct builder *builder, const char *message)
{
	struct kt_encoder *encoder = &builder->encoder;
	uint32_t cpu = builder->walk.cpu;
	size_t len = kt_text_len(message, UINT16_MAX);

	kt_encode_open(encoder, KT_ITEM_CAUSE, TEXT_OFFSET + len);
	kt_encode_number(encoder, TEXT_OFFSET, 2);
	kt_encode_number(encoder,
			 (kt_causes[cpu]->is_trap ? KT_CAUSE_TRAP : 0) |
				 (cpu == kt_port_cpu() ? 0 : KT_CAUSE_LATER),
			 2);
	kt_encode_number(encoder, cpu, 4);
	kt_encode_number(encoder, builder->walk.thread.tid, 8);
	kt_encode_number(encoder, builder->time_ns, 8);
	kt_encode_bytes(encoder, message, len);
	kt_encode_close(encoder);
}

static void add_frames(struct kt_encoder *encoder, uint32_t tid, const struct kt_stack *stack)
{
	uint64_t pcs[KT_FRAMES_MAX];
	bool cut;
	size_t count = kt_stack_walk(stack, pcs, KT_FRAMES_MAX, &cut);

	kt_encode_open(encoder, KT_ITEM_FRAMES, 16 + 8 * count);
	kt_encode_number(encoder, tid, 8);
	kt_encode_number(encoder, cut ? KT_FRAMES_CUT : 0, 8);
	for (size_t i = 0; i < count; i++)
		kt_encode_number(encoder, pcs[i], 8);
	kt_encode_close(encoder);
}

static void add_stack_top(struct kt_encoder *encoder, uint32_t tid, const struct kt_stack *stack,
			  uintptr_t sp)
{
	uint8_t bytes[KT_ARCH_SAVES_STACKS ? KT_SAVED_STACK_SIZE : STACK_TOP_SIZE];
	size_t len = sp ? kt_stack_read(stack, bytes, sp,
					stack->second_sp ? sizeof(bytes) / 2 : sizeof(bytes))
			: 0;

	kt_encode_open(encoder, KT_ITEM_STACK, 16 + len);
	kt_encode_number(encoder, tid, 8);
	kt_encode_number(encoder, sp, 8);
	kt_encode_bytes(encoder, bytes, len);
	kt_encode_close(encoder);
}

static void add_cpu(void *arg)
{
	struct builder *builder = arg;
	const char *message = kt_cause_message(builder->walk.cpu);

	if (message)
		add_cause(builder, message);
	kt_encode_thread(&builder->encoder, &builder->walk);
	if (builder->walk.flags & KT_THREAD_IS_SILENT)
		return;

	struct kt_stack stack = kt_kernel_stack(&builder->walk);

	add_frames(&builder->encoder, builder->walk.thread.tid, &stack);
	add_stack_top(&builder->encoder, builder->walk.thread.tid, &stack, stack.sp);
	if (KT_ARCH_SAVES_STACKS && stack.second_sp)
		add_stack_top(&builder->encoder, builder->walk.thread.tid, &stack, stack.second_sp);
}

static void add_carried_parts(void *arg)
{
	struct builder *builder = arg;

	for (unsigned cpu = 0; cpu < KT_MAX_CPUS; cpu++)
		if (kt_stop_cpu(cpu) && kt_causes[cpu] && kt_causes[cpu]->part)
			kt_encode_part(&builder->encoder, kt_causes[cpu]->part, cpu);
}

static void add_registered_parts(void *arg)
{
	struct builder *builder = arg;

	kt_encode_parts(&builder->encoder);
}

static void add_current_reports(void *arg)
{
	kt_encode_reports(&((struct builder *)arg)->encoder, true);
}

static void add_earlier_reports(void *arg)
{
	kt_encode_reports(&((struct builder *)arg)->encoder, false);
}

static size_t line_size(const struct kt_log_line *line)
{
	return KT_ITEM_SIZE(LOG_TEXT_OFFSET + line->len);
}

static void add_line(struct kt_encoder *encoder, const struct kt_log_line *line, uint32_t lost)
{
	char subsystem[KT_PART_NAME_SIZE] = { 0 };

	if (line->subsystem)
		__builtin_memcpy(subsystem, line->subsystem,
				 kt_text_len(line->subsystem, sizeof(subsystem)));
	kt_encode_open(encoder, KT_ITEM_LOG, LOG_TEXT_OFFSET + line->len);
	kt_encode_number(encoder, LOG_TEXT_OFFSET, 2);
	kt_encode_number(encoder, line->level, 1);
	kt_encode_number(encoder, lost ? KT_LOG_AFTER_GAP : 0, 1);
	kt_encode_number(encoder, line->cpu, 4);
	kt_encode_number(encoder, line->time_ns, 8);
	kt_encode_number(encoder, lost, 4);
	kt_encode_bytes(encoder, subsystem, sizeof(subsystem));
	kt_encode_bytes(encoder, line->text, line->len);
	kt_encode_close(encoder);
}

/* The newest lines matter most, so the oldest are the ones left out for lack of room. */
static void add_log_tail(void *arg)
{
	struct kt_encoder *encoder = &((struct builder *)arg)->encoder;
	struct kt_log_reader reader = { 0 };
	size_t lines = kt_log_seek_tail(&reader, LOG_TAIL_LINES), size = 0;
	size_t room = encoder->limit - encoder->len - KT_ITEM_SIZE(8);
	struct kt_log_reader scout = reader;
	struct kt_log_line line;

	for (size_t i = 0; i < lines && kt_log_read_stopped(&scout, &line); i++)
		size += line_size(&line);
	for (uint32_t skipped = 0; lines && kt_log_read_stopped(&reader, &line); lines--) {
		if (size <= room)
			add_line(encoder, &line, skipped + line.lost);
		skipped = size <= room ? 0 : skipped + line.lost + 1;
		size -= line_size(&line);
	}
}

static void add(struct builder *builder, void (*part)(void *))
{
	if (!kt_stop_try(part, builder))
		builder->encoder.flags |= KT_END_FAULTED;
}

void kt_record_build(struct kt_record *record)
{
	struct builder builder = { .bytes = kt_settings.config.record_buffer,
				   .time_ns = KT_NO_TIME };

	if (!builder.bytes)
		return;
	/* A reset may cut this one short, and it must not run on into an older one's items. */
	__builtin_memset(builder.bytes, 0, kt_settings.config.record_size);
	kt_encode_begin(&builder.encoder, store, &builder, kt_settings.config.record_size);
	kt_stop_try(add_time, &builder); /* A record with no time is still whole. */
	add(&builder, add_system);
	for (bool is_first = true; kt_threads_next_on_cpu(&builder.walk); is_first = false) {
		add(&builder, add_cpu);
		if (is_first)
			add(&builder, add_current_reports);
	}
	add(&builder, add_carried_parts);
	add(&builder, add_registered_parts);
	add(&builder, add_earlier_reports);
	add(&builder, add_log_tail);
	kt_encode_end(&builder.encoder);
	*record = (struct kt_record){ builder.bytes, builder.encoder.len, builder.encoder.crc };
}
