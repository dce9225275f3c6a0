#include "panic/index.h"
#include "panic/cause.h"
#include "panic/config.h"
#include "panic/items.h"
#include "stub/base/layout.h"

#define MAX_FACILITIES 64

static size_t name_size(const char *name)
{
	return kt_text_len(name, UINT8_MAX) + 1;
}

static void encode_name(struct kt_encoder *encoder, const char *name)
{
	kt_encode_bytes(encoder, name, name_size(name));
}

static void encode_layouts(struct kt_encoder *encoder, const struct kt_layouts *layouts)
{
	for (const struct kt_layout *row = layouts->rows; row < layouts->rows + layouts->count;
	     row++) {
		kt_encode_open(encoder, KT_ITEM_LAYOUT,
			       12 + name_size(row->structure) + name_size(row->member) +
				       name_size(row->type));
		kt_encode_number(encoder, row->offset, 4);
		kt_encode_number(encoder, row->size, 4);
		kt_encode_number(encoder, row->elements, 4);
		encode_name(encoder, row->structure);
		encode_name(encoder, row->member);
		encode_name(encoder, row->type);
		kt_encode_close(encoder);
	}
	if (!layouts->name)
		return;
	kt_encode_open(encoder, KT_ITEM_VARIABLE, 8 + 2 * name_size(layouts->name));
	kt_encode_number(encoder, (uintptr_t)layouts->address, 8);
	encode_name(encoder, layouts->name);
	encode_name(encoder, layouts->name);
	kt_encode_close(encoder);
}

static void encode_buffers(void *encoder)
{
	const struct kt_layouts *layouts = kt_published_layouts;

	for (size_t i = 0; layouts && i < MAX_FACILITIES; i++, layouts = layouts->next)
		encode_layouts(encoder, layouts);
}

static void encode_percpu(struct kt_encoder *encoder, unsigned cpu)
{
	const struct kt_panic_config *config = &kt_settings.config;
	uintptr_t offset;

	if (!config->percpu_offsets ||
	    kt_port_read(&offset, (uintptr_t)&config->percpu_offsets[cpu], sizeof(offset)) !=
		    sizeof(offset))
		return;
	kt_encode_open(encoder, KT_ITEM_PERCPU, 32);
	kt_encode_number(encoder, cpu, 4);
	kt_encode_number(encoder, 0, 4);
	kt_encode_number(encoder, config->percpu_start, 8);
	kt_encode_number(encoder, config->percpu_size, 8);
	kt_encode_number(encoder, offset, 8);
	kt_encode_close(encoder);
}

size_t kt_index_write(kt_sink_fn *write, void *sink, size_t limit)
{
	struct kt_thread_walk walk = { 0 };
	struct kt_encoder encoder;

	kt_encode_begin(&encoder, write, sink, limit);
	kt_encode_system(&encoder);
	if (!kt_stop_try(encode_buffers, &encoder))
		encoder.flags |= KT_END_FAULTED;
	while (kt_threads_next(&walk)) {
		kt_encode_thread(&encoder, &walk);
		if (walk.cpu != KT_NO_CPU)
			encode_percpu(&encoder, walk.cpu);
	}
	if (walk.damaged)
		encoder.flags |= KT_END_THREADS_MISSING;
	if (!kt_is_dying && !kt_causes[kt_port_cpu()])
		encoder.flags |= KT_END_NO_PANIC;
	kt_encode_end(&encoder);
	return encoder.len;
}
