#include "panic/index.h"
#include "panic/config.h"
#include "panic/items.h"
#include "stub/log/ring.h"

/* With this table ktinspect needs no kernel image to read libkt's buffers, and an old core stays
 * readable when they change. Types are "unsigned", "char", a structure's tag, or "*" and a tag. */
struct layout {
	const char *structure, *member, *type;
	uint32_t offset, size, elements;
};

/* clang-format off */
#define FIELD(tag, name) (((struct tag *)0)->name)
#define STRUCTURE(tag) { #tag, "", "", 0, sizeof(struct tag), 0 }
#define MEMBER(tag, name, type) \
	{ #tag, #name, type, offsetof(struct tag, name), sizeof(__typeof__(FIELD(tag, name))), 0 }
#define ARRAY(tag, name, type) \
	{ #tag, #name, type, offsetof(struct tag, name), sizeof(*FIELD(tag, name)), \
	  KT_COUNT(FIELD(tag, name)) }
/* clang-format on */

static const struct layout layouts[] = {
	STRUCTURE(kt_log_slot),
	MEMBER(kt_log_slot, stamp, "unsigned"),
	MEMBER(kt_log_slot, time_ns, "unsigned"),
	MEMBER(kt_log_slot, cpu, "unsigned"),
	MEMBER(kt_log_slot, level, "unsigned"),
	MEMBER(kt_log_slot, part, "unsigned"),
	MEMBER(kt_log_slot, parts, "unsigned"),
	MEMBER(kt_log_slot, len, "unsigned"),
	ARRAY(kt_log_slot, text, "char"),

	STRUCTURE(kt_log_ring),
	MEMBER(kt_log_ring, head, "unsigned"),
	MEMBER(kt_log_ring, count, "unsigned"),
	MEMBER(kt_log_ring, slots, "*kt_log_slot"),
};

static const struct {
	const char *name, *type;
	const void *address;
} variables[] = {
	{ "kt_log_ring", "kt_log_ring", &kt_log_ring },
};

static size_t name_size(const char *name)
{
	return kt_text_len(name, UINT8_MAX) + 1;
}

static void encode_name(struct kt_encoder *encoder, const char *name)
{
	kt_encode_bytes(encoder, name, name_size(name));
}

static void encode_buffers(struct kt_encoder *encoder)
{
	for (const struct layout *row = layouts; row < layouts + KT_COUNT(layouts); row++) {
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
	for (size_t i = 0; i < KT_COUNT(variables); i++) {
		kt_encode_open(encoder, KT_ITEM_VARIABLE,
			       8 + name_size(variables[i].name) + name_size(variables[i].type));
		kt_encode_number(encoder, (uintptr_t)variables[i].address, 8);
		encode_name(encoder, variables[i].name);
		encode_name(encoder, variables[i].type);
		kt_encode_close(encoder);
	}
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
	encode_buffers(&encoder);
	while (kt_threads_next(&walk)) {
		kt_encode_thread(&encoder, &walk);
		if (walk.cpu != KT_NO_CPU)
			encode_percpu(&encoder, walk.cpu);
	}
	if (walk.damaged)
		encoder.flags |= KT_END_THREADS_MISSING;
	kt_encode_end(&encoder);
	return encoder.len;
}
