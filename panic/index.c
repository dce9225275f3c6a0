#include "panic/index.h"
#include "panic/cause.h"
#include "panic/config.h"
#include "panic/items.h"
#include "panic/layouts.h"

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
	if (KT_IS_SMALL)
		encoder.flags |= KT_END_NO_LAYOUTS;
	else if (!kt_stop_try(kt_encode_layouts, &encoder))
		encoder.flags |= KT_END_FAULTED;
	while (kt_threads_next(&walk)) {
		kt_encode_thread(&encoder, &walk);
		if (!KT_IS_SMALL && walk.cpu != KT_NO_CPU)
			encode_percpu(&encoder, walk.cpu);
	}
	if (walk.damaged)
		encoder.flags |= KT_END_THREADS_MISSING;
	if (!KT_IS_SMALL && !kt_is_dying && !kt_causes[kt_port_cpu()])
		encoder.flags |= KT_END_NO_PANIC;
	kt_encode_end(&encoder);
	return encoder.len;
}
