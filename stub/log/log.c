#include "stub/log/log.h"

#include <kt/abi/log.h>

#include "stub/base/format.h"

#define RECORD_WORDS (KT_LOG_HEADER_WORDS + KT_PACKED_WORDS)

_Static_assert(KT_PACKED_WORDS * 8 >= KT_LOG_LINE_MAX + 2, "a record can hold a line of text");

struct kt_log_ring kt_log_ring;

static const struct kt_layout rows[] = {
	KT_LAYOUT_STRUCTURE(kt_log_subsystem),
	KT_LAYOUT_MEMBER(kt_log_subsystem, name, "*char"),

	KT_LAYOUT_STRUCTURE(kt_log_site),
	KT_LAYOUT_MEMBER(kt_log_site, subsystem, "*kt_log_subsystem"),
	KT_LAYOUT_MEMBER(kt_log_site, format, "*char"),
	KT_LAYOUT_MEMBER(kt_log_site, arg_count, "unsigned"),

	KT_LAYOUT_STRUCTURE(kt_log_ring),
	KT_LAYOUT_MEMBER(kt_log_ring, ring, "kt_ring"),
};

static struct kt_layouts layouts = KT_LAYOUTS(kt_log_ring, rows);

int kt_log_init(void *buffer, size_t size)
{
	if (size < KT_LOG_MIN_SIZE || !kt_ring_init(&kt_log_ring.ring, buffer, size))
		return KT_EINVAL;
	kt_layouts_publish(&layouts);
	kt_buffer_publish(buffer, size);
	return 0;
}

static void add(uint64_t *record, enum kt_log_level level, const struct kt_log_site *site,
		size_t len)
{
	if (!kt_log_ring.ring.count)
		return;
	record[KT_LOG_TIME] = kt_port_time_ns();
	record[KT_LOG_ABOUT] = (uint64_t)kt_port_cpu() << 32 | len << 8 | (uint8_t)level;
	record[KT_LOG_SITE] = (uintptr_t)site;
	kt_ring_write(&kt_log_ring.ring, KT_SHARED, record,
		      KT_LOG_HEADER_WORDS + KT_WORDS_FOR(len));
}

/* `to` has room for KT_LOG_LINE_MAX bytes, and may be `text`. */
static size_t trim(char *to, const char *text, size_t len)
{
	len -= len && text[len - 1] == '\n';
	__builtin_memmove(to, text, len < KT_LOG_LINE_MAX ? len : KT_LOG_LINE_MAX);
	if (len <= KT_LOG_LINE_MAX)
		return len;
	__builtin_memset(to + KT_LOG_LINE_MAX - 3, '.', 3);
	return KT_LOG_LINE_MAX;
}

void kt_log_write(enum kt_log_level level, const char *text, size_t len)
{
	uint64_t record[RECORD_WORDS] = { 0 };

	add(record, level, NULL, trim((char *)&record[KT_LOG_HEADER_WORDS], text, len));
}

void kt_vlog(enum kt_log_level level, const char *format, va_list args)
{
	uint64_t record[RECORD_WORDS] = { 0 };
	char *text = (char *)&record[KT_LOG_HEADER_WORDS];

	/* With room for a newline, which does not count. */
	add(record, level, NULL,
	    trim(text, text, kt_vformat(text, KT_LOG_LINE_MAX + 2, format, args)));
}

void kt_log(enum kt_log_level level, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	kt_vlog(level, format, args);
	va_end(args);
}

void kt_log_emit_(enum kt_log_level level, const struct kt_log_site *site, const uint64_t *args)
{
	uint64_t record[RECORD_WORDS];

	add(record, level, site,
	    8 * kt_pack(&record[KT_LOG_HEADER_WORDS], site->format, args, site->arg_count));
}

static bool read_record(struct kt_log_reader *reader, bool stopped, uint64_t *record, size_t room,
			uint32_t *lost)
{
	struct kt_ring_reader place = { reader->position, reader->number };
	bool found = kt_ring_read(&kt_log_ring.ring, &place, stopped, record, room, lost);

	*reader = (struct kt_log_reader){ place.position, place.number };
	return found;
}

static bool read_line(struct kt_log_reader *reader, struct kt_log_line *line, bool stopped)
{
	uint64_t record[RECORD_WORDS] = { 0 }, *payload = &record[KT_LOG_HEADER_WORDS];

	if (!read_record(reader, stopped, record, RECORD_WORDS, &line->lost))
		return false;

	const struct kt_log_site *site = (const void *)(uintptr_t)record[KT_LOG_SITE];
	char *text = site ? line->text : (char *)payload;
	size_t len = site ? kt_format_packed(text, sizeof(line->text), site->format, payload,
					     site->arg_count)
			  : (uint16_t)(record[KT_LOG_ABOUT] >> 8) % (KT_LOG_LINE_MAX + 1);

	line->len = trim(line->text, text, len);
	line->text[line->len] = '\0';
	line->time_ns = record[KT_LOG_TIME];
	line->level = (uint8_t)record[KT_LOG_ABOUT];
	line->cpu = (unsigned)(record[KT_LOG_ABOUT] >> 32);
	line->subsystem = site ? site->subsystem->name : NULL;
	line->after_gap = line->lost;
	return true;
}

bool kt_log_read(struct kt_log_reader *reader, struct kt_log_line *line)
{
	return read_line(reader, line, false);
}

bool kt_log_read_stopped(struct kt_log_reader *reader, struct kt_log_line *line)
{
	return read_line(reader, line, true);
}

size_t kt_log_seek_tail(struct kt_log_reader *reader, size_t lines)
{
	struct kt_log_reader scout = *reader;
	size_t count = 0;
	uint32_t lost;

	/* Bounded, because a silent CPU may still be logging. */
	while (count < kt_log_ring.ring.count && read_record(&scout, true, NULL, 0, &lost))
		count++;
	for (; count > lines; count--)
		read_record(reader, true, NULL, 0, &lost);
	reader->number = 0; /* Those that were skipped count as lost. */
	return count;
}
