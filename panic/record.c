#include "panic/record.h"
#include "panic/cause.h"
#include "panic/config.h"
#include "panic/items.h"
#include "panic/log_tail.h"
#include "panic/parts.h"
#include "panic/reports.h"
#include "panic/stack.h"

/* A kernel that has no parts does not link them. */
#pragma weak kt_encode_carried_parts
#pragma weak kt_encode_registered_parts

#if KT_IS_SMALL
#define kt_encode_log_tail kt_settings.encode_log_tail
#endif

#define TEXT_OFFSET 24

/* Enough for the host to find the caller of a function that has not set up its frame. */
#define STACK_TOP_SIZE 128

struct builder {
	struct kt_encoder encoder; /* first, so that a builder is also that */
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
	uint64_t pcs[KT_ARCH_SAVES_STACKS ? 1 : KT_FRAMES_MAX] = { stack->pc };
	bool cut = false;
	size_t count = KT_ARCH_SAVES_STACKS ? stack->exists
					    : kt_stack_walk(stack, pcs, KT_COUNT(pcs), &cut);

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

static void add_current_reports(void *arg)
{
	kt_encode_reports(&((struct builder *)arg)->encoder, true);
}

static void add_earlier_reports(void *arg)
{
	kt_encode_reports(&((struct builder *)arg)->encoder, false);
}

static void add(struct builder *builder, void (*part)(void *))
{
	if (part && !kt_stop_try(part, builder))
		builder->encoder.flags |= KT_END_FAULTED;
}

void kt_record_build(struct kt_record *record)
{
	struct builder builder = { .bytes = kt_settings.config.record_buffer };

	if (!builder.bytes)
		return;
	/* A reset may cut this one short, and it must not run on into an older one's items. */
	__builtin_memset(builder.bytes, 0, kt_settings.config.record_size);
	kt_encode_begin(&builder.encoder, store, &builder, kt_settings.config.record_size);
	builder.time_ns = kt_stop_time_ns(); /* A record with no time is still whole. */
	add(&builder, add_system);
	for (bool is_first = true; kt_threads_next_on_cpu(&builder.walk); is_first = false) {
		add(&builder, add_cpu);
		if (is_first && !KT_IS_SMALL)
			add(&builder, add_current_reports);
	}
	add(&builder, kt_encode_carried_parts);
	add(&builder, kt_encode_registered_parts);
	if (!KT_IS_SMALL)
		add(&builder, add_earlier_reports);
	add(&builder, kt_encode_log_tail);
	kt_encode_end(&builder.encoder);
	*record = (struct kt_record){ builder.bytes, builder.encoder.len, builder.encoder.crc };
}
