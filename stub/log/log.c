#include "stub/base/format.h"
#include "stub/base/layout.h"
#include "stub/log/ring.h"

#define PART_SIZE sizeof(kt_log_ring.slots->text)

struct kt_log_ring kt_log_ring;

static const struct kt_layout rows[] = {
	KT_LAYOUT_STRUCTURE(kt_log_slot),
	KT_LAYOUT_MEMBER(kt_log_slot, stamp, "unsigned"),
	KT_LAYOUT_MEMBER(kt_log_slot, time_ns, "unsigned"),
	KT_LAYOUT_MEMBER(kt_log_slot, cpu, "unsigned"),
	KT_LAYOUT_MEMBER(kt_log_slot, level, "unsigned"),
	KT_LAYOUT_MEMBER(kt_log_slot, part, "unsigned"),
	KT_LAYOUT_MEMBER(kt_log_slot, parts, "unsigned"),
	KT_LAYOUT_MEMBER(kt_log_slot, len, "unsigned"),
	KT_LAYOUT_ARRAY(kt_log_slot, text, "char"),

	KT_LAYOUT_STRUCTURE(kt_log_ring),
	KT_LAYOUT_MEMBER(kt_log_ring, head, "unsigned"),
	KT_LAYOUT_MEMBER(kt_log_ring, count, "unsigned"),
	KT_LAYOUT_MEMBER(kt_log_ring, slots, "*kt_log_slot"),
};

static struct kt_layouts layouts = KT_LAYOUTS(kt_log_ring, rows);

int kt_log_init(void *buffer, size_t size)
{
	uintptr_t count = 1;

	if (!buffer || (uintptr_t)buffer % 8 || size < KT_LOG_MIN_SIZE)
		return KT_EINVAL;
	while (count * 2 <= size / sizeof(struct kt_log_slot))
		count *= 2;
	__builtin_memset(buffer, 0, count * sizeof(struct kt_log_slot));
	kt_log_ring.head = 0;
	kt_log_ring.dropped = 0;
	kt_log_ring.slots = buffer;
	kt_log_ring.count = count;
	kt_layouts_publish(&layouts);
	return 0;
}

static struct kt_log_slot *slot_at(uintptr_t position)
{
	return &kt_log_ring.slots[position & (kt_log_ring.count - 1)];
}

/* Stamps wrap, on a 32-bit machine within a kernel's life. */
static bool is_newer(uintptr_t stamp, uintptr_t than)
{
	return (intptr_t)(stamp - than) > 0;
}

/* Fails if a writer from a lap ago is still in the slot, or one from the next lap got there. */
static bool claim(struct kt_log_slot *slot, uintptr_t stamp)
{
	uintptr_t old = slot->stamp;

	do
		if (old & KT_LOG_STAMP_BUSY || is_newer(old, stamp))
			return false;
	while (!atomic_compare_exchange_weak(&slot->stamp, &old, stamp | KT_LOG_STAMP_BUSY));
	/* A reader that sees any of the new text must also see that the stamp has changed. */
	atomic_thread_fence(memory_order_release);
	return true;
}

static void give_up(uintptr_t position)
{
	uintptr_t old = kt_log_ring.dropped;

	while (is_newer(position + 1, old) &&
	       !atomic_compare_exchange_weak(&kt_log_ring.dropped, &old, position + 1))
		continue;
}

void kt_log_write(enum kt_log_level level, const char *text, size_t len)
{
	if (!kt_log_ring.count)
		return;
	if (len && text[len - 1] == '\n')
		len--;

	bool cut = len > KT_LOG_LINE_MAX;
	size_t left = cut ? KT_LOG_LINE_MAX : len;
	size_t parts = left ? (left + PART_SIZE - 1) / PART_SIZE : 1;
	uintptr_t first = atomic_fetch_add(&kt_log_ring.head, parts);
	uint64_t now = kt_port_time_ns();

	for (size_t part = 0; part < parts; part++, text += PART_SIZE) {
		struct kt_log_slot *slot = slot_at(first + part);
		uintptr_t stamp = KT_LOG_STAMP(first + part);

		len = left < PART_SIZE ? left : PART_SIZE;
		left -= len;
		if (!claim(slot, stamp)) {
			give_up(first + part);
			continue;
		}
		slot->time_ns = now;
		slot->cpu = (uint16_t)kt_port_cpu();
		slot->level = (uint8_t)level;
		slot->part = (uint8_t)part;
		slot->parts = (uint8_t)parts;
		slot->len = (uint8_t)len;
		__builtin_memcpy(slot->text, text, len);
		if (cut && !left)
			__builtin_memset(slot->text + len - 3, '.', 3);
		atomic_store_explicit(&slot->stamp, stamp, memory_order_release);
	}
}

_Static_assert(KT_LOG_LINE_MAX % PART_SIZE >= 3, "the last part of a cut line holds the dots");

void kt_vlog(enum kt_log_level level, const char *format, va_list args)
{
	char text[KT_LOG_LINE_MAX + 2]; /* room for a newline, which does not count */

	kt_log_write(level, text, kt_vformat(text, sizeof(text), format, args));
}

void kt_log(enum kt_log_level level, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	kt_vlog(level, format, args);
	va_end(args);
}

enum fetch {
	FETCHED,
	PENDING, /* its writer has yet to finish */
	LOST,
};

static enum fetch fetch_slot(uintptr_t position, struct kt_log_slot *copy)
{
	const struct kt_log_slot *slot = slot_at(position);
	uintptr_t wanted = KT_LOG_STAMP(position);
	uintptr_t stamp = atomic_load_explicit(&slot->stamp, memory_order_acquire);

	if (stamp != wanted)
		return is_newer(stamp, wanted | KT_LOG_STAMP_BUSY) ? LOST : PENDING;
	__builtin_memcpy((void *)copy, (const void *)slot, sizeof(*copy));
	atomic_thread_fence(memory_order_acquire);
	return atomic_load_explicit(&slot->stamp, memory_order_relaxed) == wanted ? FETCHED : LOST;
}

static enum fetch fetch_line(uintptr_t *position, struct kt_log_line *line)
{
	struct kt_log_slot slot;
	unsigned part = 0;

	line->len = 0;
	do {
		enum fetch result = fetch_slot(*position + part, &slot);

		if (result != FETCHED)
			return result;
		if (slot.part != part || slot.len > PART_SIZE ||
		    line->len + slot.len > KT_LOG_LINE_MAX)
			return LOST;
		__builtin_memcpy(line->text + line->len, slot.text, slot.len);
		line->len += slot.len;
	} while (++part < slot.parts);
	line->text[line->len] = '\0';
	line->time_ns = slot.time_ns;
	line->level = slot.level;
	line->cpu = slot.cpu;
	*position += part;
	return FETCHED;
}

static bool read_line(struct kt_log_reader *reader, struct kt_log_line *line, bool stopped)
{
	uintptr_t head = kt_log_ring.head;

	if (head - reader->position > kt_log_ring.count)
		*reader = (struct kt_log_reader){ head - kt_log_ring.count, true };
	for (; reader->position != head; reader->position++, reader->gap = true) {
		enum fetch result = fetch_line(&reader->position, line);

		if (result == FETCHED) {
			line->after_gap = reader->gap;
			reader->gap = false;
			return true;
		}
		/* A slot that its writer gave up looks pending for ever. */
		if (result == PENDING && !stopped &&
		    kt_log_ring.dropped - reader->position - 1 >= kt_log_ring.count)
			break;
	}
	return false;
}

bool kt_log_read(struct kt_log_reader *reader, struct kt_log_line *line)
{
	return read_line(reader, line, false);
}

bool kt_log_read_stopped(struct kt_log_reader *reader, struct kt_log_line *line)
{
	return read_line(reader, line, true);
}
