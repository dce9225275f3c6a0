#include "inspect/dtrace/datum.h"

#include "inspect/dtrace/catalog.h"

/* A call can be its function's last instruction, so a return address is looked up less one. */
static const char *name_of(const struct kti_decoder *decoder, uint64_t address, uint8_t type,
			   bool is_return)
{
	struct kti_place place = { 0 };

	if (!kti_succeeded(kti_program_place(decoder->program, address - is_return, &place)) ||
	    !place.symbol)
		return kti_arena_format(decoder->arena, "0x%" PRIx64, address);
	if (type == KT_VALUE_MODULE)
		return KTI_KERNEL_MODULE;
	if (type == KT_VALUE_SYMBOL || address == place.symbol->address)
		return kti_arena_format(decoder->arena, KTI_KERNEL_MODULE "`%s",
					place.symbol->name);
	return kti_arena_format(decoder->arena, KTI_KERNEL_MODULE "`%s+0x%" PRIx64,
				place.symbol->name, address - place.symbol->address);
}

const char *kti_address_name(const struct kti_decoder *decoder, uint64_t address, uint8_t type)
{
	return name_of(decoder, address, type, false);
}

static const char *text_of(const struct kti_decoder *decoder, uint8_t type, struct kti_cursor bytes)
{
	const char *text = "";

	if (!bytes.left)
		return text;
	if (type == KT_VALUE_STRING)
		return kti_arena_text(decoder->arena, (const char *)bytes.at, bytes.left);
	if (type == KT_VALUE_BYTES)
		return kti_arena_hex(decoder->arena, bytes.at, bytes.left);
	while (bytes.left >= sizeof(uint64_t))
		text = kti_arena_format(
			decoder->arena, "%s%s\n", text,
			name_of(decoder, kti_take(&bytes, 8), KT_VALUE_PLACE, *text));
	return text;
}

kti_data kti_data_take(const struct kti_decoder *decoder, uint32_t types, struct kti_cursor *words)
{
	kti_data data = { 0 };

	for (struct kti_cursor each = kti_script_bytes(decoder->script, types); each.left;) {
		struct kti_datum datum = { .type = (uint8_t)kti_take(&each, 1) };
		uint64_t word = kti_take(words, 8);
		size_t len = KT_BLOB_LEN(word);

		if (datum.type < KT_VALUE_STRING)
			datum.number = word;
		if (datum.type >= KT_VALUE_STRING)
			datum.text = text_of(
				decoder, datum.type,
				word & KT_BLOB_MADE
					? kti_cursor_slice(kti_take_bytes(words, (len + 7) / 8 * 8),
							   0, len)
					: kti_script_bytes(decoder->script, word));
		else if (datum.type > KT_VALUE_POINTER)
			datum.text = kti_address_name(decoder, word, datum.type);
		*KTI_PUSH(decoder->arena, &data) = datum;
	}
	return data;
}
