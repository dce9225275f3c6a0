/* The log: the whole ring from a core, or else the tail that the panic record has. */
#include <kt/abi/log.h>

#include "inspect/kernel/kt/kt.h"

#define MAX_SLOTS (1 << 24)

struct walk {
	struct kti_arena *arena;
	kti_lines *lines;
	struct kti_line line; /* as far as its parts have come */
	uint64_t parts_read;
	bool gap;
};

static void lose_line(struct walk *walk)
{
	walk->parts_read = 0;
	walk->gap = true;
}

static struct kti_error *read_slot(struct walk *walk, struct kti_object slot, uint64_t position)
{
	struct kti_error *err = NULL;
	struct kti_object stamp = kti_member(slot, "stamp", &err),
			  text = kti_member(slot, "text", &err);
	uint64_t part = kti_read(slot, "part", &err), len = kti_read(slot, "len", &err);

	if (part != walk->parts_read)
		lose_line(walk);
	if (kti_read(stamp, "", &err) !=
		    kti_object_value(slot.program, stamp.type, KT_LOG_STAMP(position)).value ||
	    part != walk->parts_read || len > kti_sizeof(text, &err)) {
		lose_line(walk);
		return err;
	}
	walk->line = (struct kti_line){
		.time_ns = kti_kt_time(kti_read(slot, "time_ns", &err)),
		.level = (unsigned)kti_read(slot, "level", &err),
		.cpu = (int)kti_read(slot, "cpu", &err),
		.text = kti_arena_format(
			walk->arena, "%s%s", part ? walk->line.text : "",
			kti_read_string(slot.program, text.address, len, walk->arena, &err)),
		.after_gap = walk->gap,
	};
	if (++walk->parts_read >= kti_read(slot, "parts", &err) && !err) {
		*KTI_PUSH(walk->arena, walk->lines) = walk->line;
		walk->parts_read = 0;
		walk->gap = false;
	}
	return err;
}

static struct kti_error *read_ring(struct kti_kt *kt, struct kti_arena *arena, kti_lines *lines)
{
	struct kti_error *err = NULL;
	struct kti_object ring;

	if (!kti_kt_facility(kt, "kt_log_ring", &ring, &err))
		return err;

	struct kti_object slots = kti_member(ring, "slots", &err);
	uint64_t head = kti_read(ring, "head", &err), count = kti_read(ring, "count", &err);
	struct walk walk = { .arena = arena, .lines = lines, .gap = head > count };

	if (count & (count - 1) || count > MAX_SLOTS)
		return kti_error(KTI_ECORRUPT, "it claims %" PRIu64 " slots", count);
	for (uint64_t position = head - KTI_MIN(head, count); position != head && !err;
	     position++) {
		struct kti_object slot = kti_element(slots, position & (count - 1), &err);

		kti_fail(&err, read_slot(&walk, slot, position));
	}
	if (!err && head && count && !lines->count)
		return kti_error(KTI_ECORRUPT, "none of its slots is sound");
	return err;
}

static void read_tail(const struct kti_record *record, struct kti_arena *arena, kti_lines *lines)
{
	KTI_EACH(line, &record->log)
		*KTI_PUSH(arena, lines) = (struct kti_line){
			.time_ns = kti_kt_time(line->time_ns),
			.level = line->level,
			.text = line->text,
			.cpu = (int)line->cpu,
			.after_gap = line->after_gap,
		};
}

struct kti_error *kti_kt_log(struct kti_target *target, struct kti_arena *arena, kti_lines *lines)
{
	struct kti_kt *kt = kti_kt_of(target);
	const struct kti_record *record = &kt->last_panic->record;
	struct kti_error *err =
		kt->is_core ? kti_error_wrap(read_ring(kt, arena, lines), "the log ring")
			    : kti_kt_damage(kt->last_panic);

	if (!kt->is_core || (err && record->log.count)) {
		/* The newest lines matter most, and a ring that is cut short lacks those. */
		lines->count = 0;
		read_tail(record, arena, lines);
		if (kt->is_core)
			err = kti_error_wrap(err,
					     "showing only the panic record's tail of the log");
	}
	return err;
}
