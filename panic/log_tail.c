#include "panic/log_tail.h"
#include "panic/config.h"
#include "panic/encode.h"
#include "stub/log/log.h"

#define LOG_TAIL_LINES 16
#define LOG_TEXT_OFFSET (20 + KT_PART_NAME_SIZE)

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
void kt_encode_log_tail(void *arg)
{
	struct kt_encoder *encoder = arg;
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

void kt_panic_keep_log(void)
{
#if KT_IS_SMALL
	kt_settings.encode_log_tail = kt_encode_log_tail;
#endif
}
