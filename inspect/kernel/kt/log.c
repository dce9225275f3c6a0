/* The log: the whole ring from a core, or else the tail that the panic record has. */
#include <kt/abi/log.h>

#include "inspect/kernel/kt/kt.h"
#include "inspect/kernel/kt/ring.h"

#define MAX_TEXT 4096

static struct kti_error *expand(struct kti_kt *kt, uint64_t address, struct kti_cursor packed,
				struct kti_arena *arena, struct kti_line *line)
{
	struct kti_program *program = &kt->target.program;
	struct kti_error *err = NULL;
	struct kti_object site = kti_kt_object_at(kt, "kt_log_site", address, &err);
	const char *format =
		kti_read_string(program, kti_read(site, "format", &err), MAX_TEXT, arena, &err);
	uint64_t count = kti_read(site, "arg_count", &err);
	struct kti_details details = { 0 };

	line->subsystem = kti_read_string(program, kti_read(site, "subsystem.name", &err), MAX_TEXT,
					  arena, &err);
	KTI_TRY(err);
	kti_unpack(format, packed, count, program->arch->word_size, arena, &details);
	line->text = details.text;
	return line->text ? NULL : kti_error(KTI_ECORRUPT, "its arguments do not match");
}

static struct kti_error *add_line(struct kti_kt *kt, struct kti_ring_record record,
				  struct kti_arena *arena, kti_lines *lines)
{
	uint64_t time_ns = kti_take(&record.words, 8), about = kti_take(&record.words, 8);
	uint64_t site = kti_take(&record.words, 8);
	struct kti_line *line = KTI_PUSH(arena, lines);

	*line = (struct kti_line){ .time_ns = kti_kt_time(time_ns),
				   .level = (uint8_t)about,
				   .cpu = (int)(about >> 32 & INT32_MAX),
				   .after_gap = record.lost_before,
				   .lost = record.lost_before };
	if (!site) {
		line->text = kti_arena_text(arena, (const char *)record.words.at,
					    KTI_MIN(record.words.left, (uint16_t)(about >> 8)));
		return NULL;
	}

	struct kti_error *err = expand(kt, site, record.words, arena, line);

	if (err) {
		line->subsystem = NULL;
		line->text = "(this line's format cannot be read)";
	}
	return kti_error_wrap(err, "the format of a line");
}

static struct kti_error *read_ring(struct kti_kt *kt, struct kti_arena *arena, kti_lines *lines)
{
	struct kti_program *program = &kt->target.program;
	struct kti_error *err = NULL;
	struct kti_ring ring = { 0 };
	struct kti_object log;

	if (!kti_kt_facility(kt, "kt_log_ring", &log, &err))
		return err;
	log = kti_member(log, "ring", &err);
	if (!err)
		err = kti_ring_read(log, &kt->log_mark, arena, &ring);
	KTI_EACH(record, &ring.records)
		kti_report_damage(program->report, add_line(kt, *record, arena, lines));
	if (ring.lost_after && !err && !program->is_live)
		kti_report_note(program->report,
				"%" PRIu64 " more of the log's lines were still being written",
				ring.lost_after);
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
			.lost = line->lost,
			.subsystem = line->subsystem,
		};
}

struct kti_error *kti_kt_log(struct kti_target *target, struct kti_arena *arena, kti_lines *lines)
{
	struct kti_kt *kt = kti_kt_of(target);
	const struct kti_record *record = &kt->last_panic->record;

	kt->log_mark = (struct kti_ring_mark){ 0 };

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

struct kti_error *kti_kt_more_log(struct kti_target *target, struct kti_arena *arena,
				  kti_lines *lines)
{
	return kti_error_wrap(read_ring(kti_kt_of(target), arena, lines), "the log ring");
}
