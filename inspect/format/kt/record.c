#include "inspect/format/kt/record.h"

#include <kt/abi/thread.h>
#include <string.h>

/* Looking for the next sound item checksums much that is not one. This bounds that work. */
#define MAX_WASTED_BYTES ((size_t)16 << 20)

#define LAST_PLAUSIBLE_TYPE 255

struct parser {
	struct kti_record *record;
	struct kti_arena *arena;
	uint32_t crc;
	bool ended, end_agrees;
	size_t wasted;
};

static const char *text_of(struct parser *parser, struct kti_cursor bytes)
{
	return kti_arena_text(parser->arena, (const char *)bytes.at, bytes.left);
}

/* For items that begin with the offset of their text. */
static const char *trailing_text(struct parser *parser, struct kti_cursor *item)
{
	struct kti_cursor whole = *item;

	return text_of(parser, kti_cursor_slice(whole, kti_take(item, 2), UINT16_MAX));
}

/* A thread's items are together, and any of them may be the first to survive. */
static struct kti_record_thread *thread_of(struct parser *parser, struct kti_cursor *item,
					   bool anew)
{
	struct kti_record *record = parser->record;
	uint64_t tid = kti_take(item, 8);

	if (anew || !record->threads.count || KTI_LAST(&record->threads)->tid != tid)
		*KTI_PUSH(parser->arena, &record->threads) =
			(struct kti_record_thread){ .tid = tid, .cpu = KT_NO_CPU };
	return KTI_LAST(&record->threads);
}

static void parse_thread(struct parser *parser, struct kti_cursor *item)
{
	struct kti_record_thread *thread = thread_of(parser, item, true);

	thread->pid = kti_take(item, 8);
	thread->address = kti_take(item, 8);
	thread->cpu = (uint32_t)kti_take(item, 4);
	thread->state = (unsigned)kti_take(item, 2);
	thread->flags = (unsigned)kti_take(item, 2);
	thread->name = text_of(parser, kti_take_bytes(item, KT_THREAD_NAME_SIZE));
	thread->waits_for = kti_take(item, 8);
	thread->owner = kti_take(item, 8);
}

static void parse_regs(struct parser *parser, struct kti_cursor *item)
{
	struct kti_record_thread *thread = thread_of(parser, item, false);
	uint64_t known = kti_take(item, 8);

	for (unsigned reg = 0; reg < KTI_MAX_REGS; reg++) {
		uint64_t value = kti_take(item, known >> reg & 1 ? 8 : 0);

		if (known >> reg & 1 && !item->bad)
			kti_regs_set(&thread->regs, reg, value);
	}
}

static void parse_frames(struct parser *parser, struct kti_cursor *item)
{
	struct kti_record_thread *thread = thread_of(parser, item, false);

	thread->frames_cut = kti_take(item, 8) & KT_FRAMES_CUT;
	while (item->left >= 8)
		*KTI_PUSH(parser->arena, &thread->frames) = kti_take(item, 8);
}

static void parse_stack(struct parser *parser, struct kti_cursor *item)
{
	struct kti_record_thread *thread = thread_of(parser, item, false);
	bool is_second = thread->stack.at;

	*(is_second ? &thread->second_address : &thread->stack_address) = kti_take(item, 8);
	*(is_second ? &thread->second_stack : &thread->stack) = *item;
}

static void parse_system(struct parser *parser, struct kti_cursor *item)
{
	parser->record->machine = (unsigned)kti_take(item, 2);
	parser->record->word_size = kti_take(item, 1);
	parser->record->big_endian = kti_take(item, 1);
	parser->record->cpus = (unsigned)kti_take(item, 4);
	parser->record->load_offset = kti_take(item, 8);
	if (item->left >= 16) {
		parser->record->low_signature_mask = kti_take(item, 8);
		parser->record->high_signature_mask = kti_take(item, 8);
	}
}

static void parse_cause(struct parser *parser, struct kti_cursor *item)
{
	struct kti_record_cause *cause = KTI_PUSH(parser->arena, &parser->record->causes);

	cause->message = trailing_text(parser, item);
	cause->flags = (unsigned)kti_take(item, 2);
	cause->cpu = (uint32_t)kti_take(item, 4);
	cause->tid = kti_take(item, 8);
	cause->time_ns = kti_take(item, 8);
}

static void parse_line(struct parser *parser, struct kti_cursor *item)
{
	struct kti_record_line *line = KTI_PUSH(parser->arena, &parser->record->log);

	line->text = trailing_text(parser, item);
	line->level = (unsigned)kti_take(item, 1);
	line->after_gap = kti_take(item, 1) & KT_LOG_AFTER_GAP;
	line->cpu = (uint32_t)kti_take(item, 4);
	line->time_ns = kti_take(item, 8);
	line->lost = (uint32_t)kti_take(item, 4);

	struct kti_cursor subsystem = kti_take_bytes(item, KT_PART_NAME_SIZE);

	if (subsystem.left && *subsystem.at)
		line->subsystem =
			kti_arena_text(parser->arena, (const char *)subsystem.at, subsystem.left);
}

static void parse_part(struct parser *parser, struct kti_cursor *item)
{
	struct kti_record_part *part = KTI_PUSH(parser->arena, &parser->record->parts);
	struct kti_cursor whole = *item;

	part->bytes = kti_cursor_slice(whole, kti_take(item, 2), UINT16_MAX);
	part->flags = (unsigned)kti_take(item, 2);
	part->cpu = (uint32_t)kti_take(item, 4);
	part->name = text_of(parser, kti_take_bytes(item, KT_PART_NAME_SIZE));
}

static void parse_report(struct parser *parser, struct kti_cursor *item)
{
	parser->record->report_total = (uint32_t)kti_take(item, 4);
	*KTI_PUSH(parser->arena, &parser->record->reports) = *item;
}

static void parse_layout(struct parser *parser, struct kti_cursor *item)
{
	struct kti_record_layout *layout = KTI_PUSH(parser->arena, &parser->record->layouts);

	layout->offset = (uint32_t)kti_take(item, 4);
	layout->size = (uint32_t)kti_take(item, 4);
	layout->elements = (uint32_t)kti_take(item, 4);
	layout->structure = kti_take_string(item);
	layout->member = kti_take_string(item);
	layout->type = kti_take_string(item);
}

static void parse_variable(struct parser *parser, struct kti_cursor *item)
{
	struct kti_record_variable *variable = KTI_PUSH(parser->arena, &parser->record->variables);

	variable->address = kti_take(item, 8);
	variable->name = kti_take_string(item);
	variable->type = kti_take_string(item);
}

static void parse_percpu(struct parser *parser, struct kti_cursor *item)
{
	struct kti_record_percpu *percpu = KTI_PUSH(parser->arena, &parser->record->percpu);

	percpu->cpu = (uint32_t)kti_take(item, 4);
	kti_take(item, 4);
	percpu->start = kti_take(item, 8);
	percpu->size = kti_take(item, 8);
	percpu->offset = kti_take(item, 8);
}

static void parse_end(struct parser *parser, struct kti_cursor *item)
{
	parser->record->flags = (unsigned)kti_take(item, 4);
	parser->end_agrees = kti_take(item, 4) == parser->crc;
	parser->ended = true;
}

static void parse_build_id(struct parser *parser, struct kti_cursor *item)
{
	parser->record->build_id = kti_arena_hex(parser->arena, item->at, item->left);
}

static void parse_release(struct parser *parser, struct kti_cursor *item)
{
	parser->record->release = text_of(parser, *item);
}

static void parse_image_path(struct parser *parser, struct kti_cursor *item)
{
	parser->record->image_path = text_of(parser, *item);
}

static const struct {
	void (*parse)(struct parser *parser, struct kti_cursor *item);
	size_t least_size;
} item_types[] = {
	[KT_ITEM_END] = { parse_end, 8 },
	[KT_ITEM_SYSTEM] = { parse_system, 16 },
	[KT_ITEM_BUILD_ID] = { parse_build_id, 1 },
	[KT_ITEM_RELEASE] = { parse_release, 0 },
	[KT_ITEM_IMAGE_PATH] = { parse_image_path, 0 },
	[KT_ITEM_CAUSE] = { parse_cause, 24 },
	[KT_ITEM_THREAD] = { parse_thread, 32 + KT_THREAD_NAME_SIZE },
	[KT_ITEM_REGS] = { parse_regs, 16 },
	[KT_ITEM_FRAMES] = { parse_frames, 16 },
	[KT_ITEM_STACK] = { parse_stack, 16 },
	[KT_ITEM_LOG] = { parse_line, 16 },
	[KT_ITEM_LAYOUT] = { parse_layout, 15 },
	[KT_ITEM_VARIABLE] = { parse_variable, 10 },
	[KT_ITEM_PERCPU] = { parse_percpu, 32 },
	[KT_ITEM_PART] = { parse_part, 8 + KT_PART_NAME_SIZE },
	[KT_ITEM_REPORT] = { parse_report, 4 },
};

/* Consume the next item if it is sound. */
static bool take_item(struct parser *parser, struct kti_cursor *bytes)
{
	struct kti_cursor rest = *bytes;
	uint64_t type = kti_take(&rest, 2), size = kti_take(&rest, 2);
	struct kti_cursor item = kti_take_bytes(&rest, size);

	kti_take_bytes(&rest, (0 - size) % 4);

	struct kti_cursor crc = kti_take_bytes(&rest, 4);
	bool known = type < KTI_COUNT(item_types);

	if (rest.bad || !type || type > LAST_PLAUSIBLE_TYPE ||
	    (known && size < item_types[type].least_size))
		return false;
	if (kt_crc32(0, bytes->at, KT_ITEM_SIZE(size) - 4) != kti_decode(crc.at, 4, false)) {
		parser->wasted += size;
		return false;
	}
	if (known)
		item_types[type].parse(parser, &item);
	parser->crc = kt_crc32(parser->crc, crc.at, 4);
	parser->record->items++;
	*bytes = rest;
	return true;
}

struct kti_error *kti_record_parse(struct kti_record *record, struct kti_arena *arena,
				   struct kti_cursor bytes)
{
	struct parser parser = { .record = record, .arena = arena };

	*record = (struct kti_record){ 0 };
	bytes.big_endian = false;

	struct kti_cursor magic = kti_take_bytes(&bytes, KT_RECORD_MAGIC_SIZE);
	uint64_t version = kti_take(&bytes, 2);
	bool has_header = !bytes.bad && !memcmp(magic.at, KT_RECORD_MAGIC, KT_RECORD_MAGIC_SIZE);

	if (has_header && version != KT_RECORD_VERSION)
		return kti_error(KTI_EFAILED,
				 "it is of format version %" PRIu64
				 ", and this ktinspect reads version %d; use a newer one",
				 version, KT_RECORD_VERSION);
	while (bytes.left && !parser.ended && parser.wasted < MAX_WASTED_BYTES)
		if (!take_item(&parser, &bytes))
			kti_take_bytes(&bytes, 4);
	/* A cause names its thread's CPU too, in case the thread's own item is lost. */
	KTI_EACH(cause, &record->causes)
		KTI_EACH(thread, &record->threads)
			if (thread->tid == cause->tid && !thread->name)
				thread->cpu = cause->cpu;
	if (!parser.ended)
		return kti_error(KTI_ETRUNCATED, "it is cut short, or its end is damaged");
	if (!parser.end_agrees || !has_header)
		return kti_error(KTI_ECORRUPT, "parts of it are damaged and fail their checksums");
	return NULL;
}

const struct kti_record_thread *kti_record_thread(const struct kti_record *record, uint64_t tid)
{
	KTI_EACH(thread, &record->threads)
		if (thread->tid == tid)
			return thread;
	return NULL;
}
