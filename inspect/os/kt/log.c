/* The log: the whole ring from a core, or else the tail that the panic record has. */
#include <kt/abi/log.h>

#include "inspect/os/kt/kt.h"
#include "inspect/os/kt/ring.h"

static void expand(struct kti_query *q, uint64_t address, struct kti_cursor packed,
		   struct kti_line *line)
{
	struct kti_object site = kti_kt_object_at(q, "kt_log_site", address);
	const char *format = kti_read_text(q, site, "format");
	uint64_t count = kti_read(q, site, "arg_count");
	struct kti_details details = { 0 };

	line->subsystem = kti_read_text(q, site, "subsystem.name");
	if (!q->error)
		kti_expand_format(format, packed, count, q->program->arch->word_size, q->arena,
				  &details);
	if (!(line->text = details.text))
		kti_raise(q, KTI_ECORRUPT, "its arguments do not match");
}

static void add_line(struct kti_query *q, struct kti_ring_record record, kti_lines *lines)
{
	uint64_t time_ns = kti_take(&record.words, 8), about = kti_take(&record.words, 8);
	uint64_t site = kti_take(&record.words, 8);
	struct kti_line *line = KTI_PUSH(q->arena, lines);

	*line = (struct kti_line){ .time_ns = kti_kt_time(time_ns),
				   .level = (uint8_t)about,
				   .cpu = (int)(about >> 32 & INT32_MAX),
				   .after_gap = record.lost_before,
				   .lost = record.lost_before };
	if (!site) {
		line->text = kti_arena_text(q->arena, (const char *)record.words.at,
					    KTI_MIN(record.words.left, (uint16_t)(about >> 8)));
		return;
	}
	expand(q, site, record.words, line);
	if (!kti_survive(q, "the format of a line")) {
		line->subsystem = NULL;
		line->text = "(this line's format cannot be read)";
	}
}

static void read_ring(struct kti_query *q, kti_lines *lines)
{
	/* The lines that survive are expanded even if the ring is damaged. */
	struct kti_query each = kti_query_of(q->program, q->arena);
	struct kti_ring ring = { 0 };
	struct kti_object log;

	if (kti_kt_facility(q, "kt_log_ring", &log))
		kti_ring_read(q, kti_member(q, log, "ring"), &kti_kt_of(q)->log_mark, &ring);
	KTI_EACH(record, &ring.records)
		add_line(&each, *record, lines);
	kti_check(q, each.error);
	if (ring.lost_after && !q->error && !q->program->is_live)
		kti_report_note(q->program->report,
				"%" PRIu64 " more of the log's lines were still being written",
				ring.lost_after);
	kti_explain(q, "the log ring");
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

void kti_kt_log(struct kti_query *q, kti_lines *lines)
{
	struct kti_kt *kt = kti_kt_of(q);
	const struct kti_record *record = &kt->last_panic->record;

	if (!kt->is_core) {
		read_tail(record, q->arena, lines);
		kti_check(q, kti_kt_damage(kt->last_panic));
		return;
	}
	kt->log_mark = (struct kti_ring_mark){ 0 };
	read_ring(q, lines);
	if (q->error && record->log.count) {
		/* The newest lines matter most, and a ring that is cut short lacks those. */
		lines->count = 0;
		read_tail(record, q->arena, lines);
		kti_explain(q, "showing only the panic record's tail of the log");
	}
}

struct kti_error *kti_kt_more_log(struct kti_target *target, struct kti_arena *arena,
				  kti_lines *lines)
{
	return KTI_ASK(target, arena, read_ring, lines);
}
