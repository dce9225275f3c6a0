#include "panic/layouts.h"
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

void kt_encode_layouts(void *encoder)
{
	const struct kt_layouts *layouts = kt_published_layouts;

	for (size_t i = 0; layouts && i < MAX_FACILITIES; i++, layouts = layouts->next)
		encode_layouts(encoder, layouts);
}
