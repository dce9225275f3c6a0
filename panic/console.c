#include "panic/console.h"

#include <kt/panic.h>

#include "panic/encode.h"
#include "stub/base/format.h"

void kt_console_print(const char *format, ...)
{
#if KT_IS_SMALL
	char text[KT_PANIC_MESSAGE_MAX + 32];
#else
	static char text[KT_PANIC_MESSAGE_MAX + 128];
#endif
	va_list args;

	va_start(args, format);
	size_t len = kt_vformat(text, sizeof(text), format, args);
	va_end(args);
	kt_port_console_write(text, len);
}

void kt_console_base64(const char *mark, const uint8_t raw[KT_ARMOUR_RAW_SIZE])
{
	char digits[KT_ARMOUR_DIGITS + 1] = { 0 };

	for (size_t i = 0; i < KT_ARMOUR_DIGITS; i++) {
		const uint8_t *group = raw + i / 4 * 3;
		uint32_t bits = (uint32_t)group[0] << 16 | (uint32_t)group[1] << 8 | group[2];

		digits[i] = KT_ARMOUR_ALPHABET[bits >> (18 - i % 4 * 6) & 63];
	}
	kt_console_print("%s%s\n", mark, digits);
}

void kt_console_armour(const struct kt_record *record)
{
	size_t done = 0;

	if (record->len && !KT_IS_SMALL)
		kt_console_print("The panic record follows. Read it with: ktinspect LOGFILE\n");
	for (unsigned line = 0; done < record->len && line < KT_ARMOUR_MAX_LINES; line++) {
		uint8_t raw[KT_ARMOUR_RAW_SIZE] = { 0 };
		const size_t crc_at = sizeof(raw) - 4;

		kt_store_le(raw, record->crc, 2);
		kt_store_le(raw + 2, line, 2);
		for (size_t i = 4; i < crc_at && done < record->len; i++)
			raw[i] = record->bytes[done++];
		kt_store_le(raw + crc_at, kt_checksum(0, raw, crc_at), 4);
		kt_console_base64(KT_ARMOUR_MARK, raw);
	}
}
