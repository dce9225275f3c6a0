#include "inspect/format/apple/kdebug.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"

#define VERSION_1 0x55aa0101
#define VERSION_2 0x55aa0200
#define VERSION_3 0x55aa0300

#define NS_PER_SECOND 1000000000
#define MAX_CPUS 1024
#define PAGE_SIZE 4096
#define PROCESS_NAME_SIZE 20
#define RECORDS_TRIED 64
#define MAX_FILLERS 1024
#define IS_COPROCESSOR 1

enum tag {
	CPU_MAP = 0x1c00,
	THREAD_MAP = 0x1d00,
	EVENTS = 0x1e00,
	CODES = 0x800f,
};

bool kti_kdebug_is_file(struct kti_cursor bytes)
{
	uint64_t magic = kti_take(&bytes, 4);

	return magic == VERSION_1 || magic == VERSION_2 || magic == VERSION_3;
}

static struct kti_kdebug_record decode(const uint8_t *at, size_t word)
{
	const uint8_t *after = at + 8 + KTI_KDEBUG_ARGS * word;
	struct kti_kdebug_record record = {
		.ticks = kti_decode(at, word == 8 ? 8 : 7, false),
		.tid = kti_decode(after, word, false),
		.debugid = (uint32_t)kti_decode(after + word, 4, false),
		.cpu = word == 8 ? (uint32_t)kti_decode(after + 12, 4, false) : at[7],
		.text = { .at = at + 8, .left = KTI_KDEBUG_ARGS * word },
	};

	for (size_t i = 0; i < KTI_KDEBUG_ARGS; i++)
		record.args[i] = kti_decode(at + 8 + i * word, word, false);
	return record;
}

struct kti_kdebug_record kti_kdebug_record(const struct kti_kdebug *file, const uint8_t *at)
{
	return decode(at, file->word_size);
}

bool kti_kdebug_is_sound(const struct kti_kdebug_record *record)
{
	return record->debugid && record->cpu < MAX_CPUS && record->tid <= INT64_MAX;
}

/* Of the first records, the percentage that make no sense at this word size. Where a wide record
 * has its spare word, a narrow one has its debug id. */
static size_t nonsense(struct kti_cursor events, size_t word)
{
	size_t tried = 0, bad = 0;

	for (size_t i = 0; i < MAX_FILLERS && tried < RECORDS_TRIED && events.left >= 8 * word;
	     i++) {
		const uint8_t *at = kti_take_bytes(&events, 8 * word).at;
		struct kti_kdebug_record record = decode(at, word);

		if (kti_kdebug_is_filler(&record))
			continue;
		tried++;
		bad += !kti_kdebug_is_sound(&record) ||
		       (word == 8 && kti_decode(at + 56, 8, false));
	}
	return tried ? 100 * bad / tried : 0;
}

static size_t word_size_of(struct kti_cursor events)
{
	return nonsense(events, 8) > 50 && nonsense(events, 4) < 50 ? 4 : 8;
}

static struct kti_error *cut_in(const char *what)
{
	return kti_error(KTI_ETRUNCATED, "the trace is cut short in %s", what);
}

static size_t thread_size(size_t word)
{
	return word + 4 + PROCESS_NAME_SIZE;
}

static void take_threads(struct kti_cursor *in, uint64_t count, struct kti_arena *arena,
			 struct kti_kdebug *file)
{
	for (; count; count--) {
		struct kti_kdebug_thread thread = { .tid = kti_take(in, file->word_size) };

		thread.pid = (int32_t)kti_take(in, 4);

		struct kti_cursor name = kti_take_bytes(in, PROCESS_NAME_SIZE);

		if (in->bad)
			return;
		if (!thread.tid || thread.tid > INT64_MAX)
			continue;
		thread.process =
			*name.at ? kti_arena_text(arena, (const char *)name.at, name.left) : NULL;
		/* The kernel's pid is stored as 1, which launchd has too. */
		if (thread.pid == 1 && thread.process && !strcmp(thread.process, "kernel_task"))
			thread.pid = 0;
		*KTI_PUSH(arena, &file->threads) = thread;
	}
}

static void take_cpus(struct kti_cursor *in, struct kti_kdebug *file)
{
	size_t name_size = kti_take(in, 4) == VERSION_1 ? 8 : 32;
	uint64_t count = kti_take(in, 4);
	int cpus = 0;

	for (uint64_t i = 0; i < count && i < MAX_CPUS; i++) {
		kti_take(in, 4);
		cpus += !(kti_take(in, 4) & IS_COPROCESSOR);
		kti_take_bytes(in, name_size);
	}
	if (!in->bad && cpus && count <= MAX_CPUS)
		file->cpus = cpus;
}

static struct kti_error *add_run(struct kti_cursor events, struct kti_arena *arena,
				 struct kti_kdebug *file)
{
	size_t over = events.left % (8 * file->word_size);

	events.left -= over;
	*KTI_PUSH(arena, &file->runs) = events;
	return over ? cut_in("an event") : NULL;
}

/* Returns the events, which begin on the next page. */
static struct kti_cursor take_maps_1(struct kti_cursor in, struct kti_arena *arena,
				     struct kti_kdebug *file)
{
	const uint8_t *start = in.at;

	kti_take(&in, 4);

	uint64_t count = kti_take(&in, 4);

	kti_take_bytes(&in, 8 + file->word_size);
	take_threads(&in, count, arena, file);
	if (in.left >= 4 && kti_decode(in.at, 4, false) == VERSION_1)
		take_cpus(&in, file);
	kti_take_bytes(&in, -(size_t)(in.at - start) % PAGE_SIZE);
	return in;
}

/* A version 1 file does not state its word size, so both are tried. */
static struct kti_error *parse_1(struct kti_cursor in, struct kti_arena *arena,
				 struct kti_kdebug *file)
{
	struct kti_kdebug narrow = *file;

	narrow.word_size = 4;

	struct kti_cursor events = take_maps_1(in, arena, file);
	struct kti_cursor narrow_events = take_maps_1(in, arena, &narrow);

	if (word_size_of(narrow_events) == 4 && (!events.left || word_size_of(events) == 4)) {
		*file = narrow;
		events = narrow_events;
	}
	return events.bad ? cut_in("its header or maps") : add_run(events, arena, file);
}

/* Zeros may follow the map, and an event may begin with zeros too. Of the places where the first
 * could begin, take the one that makes most sense, and then one that is aligned or fits the file's
 * end. */
static struct kti_cursor skip_padding(struct kti_cursor in, size_t word)
{
	size_t zeros = 0, best = 0, least = SIZE_MAX;

	while (zeros < in.left && !in.at[zeros])
		zeros++;
	for (size_t skip = zeros - KTI_MIN(zeros, 7 * word); skip <= zeros; skip++) {
		size_t doubt = 4 * nonsense(kti_cursor_slice(in, skip, SIZE_MAX), word) +
			       (skip % word ? 2 : 0) + ((in.left - skip) % (8 * word) ? 1 : 0);

		if (doubt < least) {
			least = doubt;
			best = skip;
		}
	}
	return kti_cursor_slice(in, zeros == in.left ? zeros : best, SIZE_MAX);
}

static void read_origin(struct kti_cursor spare, struct kti_arena *arena, struct kti_kdebug *file)
{
	const char *text = kti_after(kti_take_string(&spare), KTI_KDEBUG_LIBKT);
	char *id;

	if (!text)
		return;
	file->is_libkt = true;
	file->load_offset = strtoull(text, &id, 16);
	file->build_id = *id && id[1] ? kti_arena_format(arena, "%s", id + 1) : NULL;
}

static struct kti_error *parse_2(struct kti_cursor in, struct kti_arena *arena,
				 struct kti_kdebug *file)
{
	kti_take(&in, 4);

	uint64_t count = kti_take(&in, 4);

	kti_take_bytes(&in, 12);
	file->word_size = kti_take(&in, 4) ? 8 : 4;
	file->timebase = (struct kti_timebase){ NS_PER_SECOND, kti_take(&in, 8) };
	read_origin(kti_take_bytes(&in, KTI_KDEBUG_SPARE_SIZE), arena, file);
	take_threads(&in, count, arena, file);
	return in.bad ? cut_in("its header or maps")
		      : add_run(skip_padding(in, file->word_size), arena, file);
}

/* A chunk that is cut short yields what there is, and leaves the cursor bad. */
static bool take_chunk(struct kti_cursor *in, uint32_t *tag, struct kti_cursor *payload)
{
	if (!in->left)
		return false;
	*tag = (uint32_t)kti_take(in, 4);
	kti_take(in, 4);

	uint64_t size = kti_take(in, 8);

	*payload = kti_cursor_slice(*in, 0, size);
	kti_take_bytes(in, size);
	kti_take_bytes(in, KTI_MIN(-size % 8, in->left));
	if (*tag == EVENTS)
		*payload = kti_cursor_slice(*payload, 8, SIZE_MAX);
	return true;
}

static void take_clock(struct kti_cursor *in, struct kti_kdebug *file)
{
	file->timebase.numer = kti_take(in, 4);
	file->timebase.denom = kti_take(in, 4);

	int64_t uptime_ns = kti_ticks_to_ns(file->timebase, kti_take(in, 8));
	uint64_t seconds = kti_take(in, 8), us = kti_take(in, 4);

	kti_take_bytes(in, 12);
	if (!in->bad && seconds && seconds <= UINT32_MAX && uptime_ns > 0)
		file->boot_wall_ns = (int64_t)(seconds * NS_PER_SECOND + us * 1000) - uptime_ns;
}

/* The chunks that are nested in the first are read as if they followed it. */
static struct kti_error *parse_3(struct kti_cursor in, struct kti_arena *arena,
				 struct kti_kdebug *file)
{
	struct kti_cursor payload;
	bool is_ragged = false;
	uint32_t tag;

	kti_take_bytes(&in, KTI_KDEBUG_CHUNK_HEADER_SIZE);
	take_clock(&in, file);
	for (struct kti_cursor ahead = in; take_chunk(&ahead, &tag, &payload);) {
		if (tag == EVENTS && payload.left) {
			file->word_size = word_size_of(payload);
			break;
		}
	}
	while (take_chunk(&in, &tag, &payload)) {
		if (tag == EVENTS)
			is_ragged |= !kti_succeeded(add_run(payload, arena, file));
		else if (tag == THREAD_MAP)
			take_threads(&payload, payload.left / thread_size(file->word_size), arena,
				     file);
		else if (tag == CPU_MAP)
			take_cpus(&payload, file);
		else if (tag == CODES && !in.bad)
			*KTI_PUSH(arena, &file->codes) = payload;
		else if (tag == KTI_KDEBUG_STACKSHOT && !file->stackshot.left)
			file->stackshot = payload;
	}
	return in.bad ? cut_in("a chunk") : is_ragged ? cut_in("an event") : NULL;
}

struct kti_error *kti_kdebug_parse(struct kti_cursor bytes, struct kti_arena *arena,
				   struct kti_kdebug *file)
{
	*file = (struct kti_kdebug){
		.version = bytes.at[1], .word_size = 8, .boot_wall_ns = -1, .cpus = -1
	};
	return (file->version == 1   ? parse_1
		: file->version == 2 ? parse_2
				     : parse_3)(bytes, arena, file);
}
