/* The record that an earlier boot has left. */
#include "panic/config.h"
#include "panic/console.h"
#include "panic/encode.h"

static uint32_t load_le(const uint8_t *bytes, size_t size)
{
	uint32_t value = 0;

	while (size--)
		value = value << 8 | bytes[size];
	return value;
}

/* It reaches to its last sound item. A reset may have cut it short, or RAM lost a bit of it. */
static struct kt_record find(void)
{
	struct kt_record record = { .bytes = kt_settings.config.record_buffer };
	size_t room = kt_settings.config.record_size;

	if (!record.bytes ||
	    __builtin_memcmp(record.bytes, KT_RECORD_MAGIC, KT_RECORD_MAGIC_SIZE) != 0)
		return record;
	for (size_t at = KT_RECORD_HEADER_SIZE, size; room - at >= KT_ITEM_SIZE(0); at += size) {
		const uint8_t *item = record.bytes + at;
		uint32_t type = load_le(item, 2);

		size = KT_ITEM_SIZE(load_le(item + 2, 2));
		if (!type || type > UINT8_MAX || size > room - at ||
		    kt_checksum(0, item, size - 4) != load_le(item + size - 4, 4)) {
			size = 4;
			continue;
		}
		record.len = at + size;
		record.crc = kt_checksum(record.crc, item + size - 4, 4);
		if (type == KT_ITEM_END)
			break;
	}
	return record;
}

size_t kt_panic_fetch(void *buffer, size_t size)
{
	struct kt_record record = find();

	if (size && record.len)
		__builtin_memcpy(buffer, record.bytes, size < record.len ? size : record.len);
	return record.len;
}

void kt_panic_print_kept(void)
{
	struct kt_record record = find();

	kt_console_armour(&record);
}

void kt_panic_clear(void)
{
	const struct kt_panic_config *config = &kt_settings.config;

	if (!config->record_buffer)
		return;
	__builtin_memset(config->record_buffer, 0, config->record_size);
	kt_port_persist(config->record_buffer, config->record_size);
}
