#include "inspect/logs/dialects/linux/pool.h"

#include "inspect/logs/dialects/linux/cause.h"

#define NEXT_LINES 3 /* a trace this recent may still be going on */
#define CLOCK_SKEW_NS ((int64_t)1e8)
#define WAIT_LINES 30 /* how long a report may wait for the line that names its thread */

void kti_pool_close(struct kti_draft *draft, struct kti_logbook *book)
{
	if (draft->stage && (draft->is_proved || kti_draft_is_headless_report(draft))) {
		kti_draft_complete(draft);
		draft->report.last_ns = draft->last_ns;
		kti_oops_file(book, &draft->report);
	}
	draft->stage = KTI_CLOSED;
}

void kti_pool_close_all(struct kti_draft_pool *pool, struct kti_logbook *book)
{
	/* Oldest first, so that a panic finds its cause. */
	for (;;) {
		struct kti_draft *oldest = NULL;

		for (struct kti_draft *draft = pool->drafts; draft < pool->drafts + KTI_MAX_OPEN;
		     draft++)
			if (draft->stage && (!oldest || draft->report.line < oldest->report.line))
				oldest = draft;
		if (!oldest)
			return;
		kti_pool_close(oldest, book);
	}
}

bool kti_draft_is_unfinished(const struct kti_draft *draft)
{
	return draft->is_proved && draft->report.panic.kind != KTI_PANIC &&
	       (draft->stage == KTI_TRACE ? draft->has_marks
					  : draft->stage == KTI_HEAD && draft->has_thread &&
						    draft->report.panic.kind != KTI_STALL);
}

struct kti_draft *kti_pool_find(struct kti_draft_pool *pool, uint64_t writer, bool is_waiting)
{
	for (struct kti_draft *draft = pool->drafts; draft < pool->drafts + KTI_MAX_OPEN; draft++)
		if (draft->stage && draft->writer == writer && draft->is_waiting == is_waiting)
			return draft;
	return NULL;
}

struct kti_draft *kti_pool_current(struct kti_draft_pool *pool, uint64_t writer)
{
	return kti_pool_find(pool, writer, false);
}

/* An interrupted oops or warning can be resumed, since its header or its thread's line is
 * recognisable. */
static bool can_wait(const struct kti_draft *draft, const struct kti_text_line *line)
{
	return draft->stage == KTI_HEAD && !draft->has_thread && draft->is_proved &&
	       (draft->report.panic.kind == KTI_OOPS || draft->report.panic.tid >= 0) &&
	       line->number - draft->report.last_line <= WAIT_LINES;
}

/* Set the writer's draft aside for a new one, if it can be resumed. A waiting oops is never
 * displaced. */
static bool make_wait(struct kti_draft_pool *pool, struct kti_draft *draft,
		      const struct kti_text_line *line, struct kti_logbook *book)
{
	struct kti_draft *waiting = kti_pool_find(pool, line->writer, true);

	if (!can_wait(draft, line) || (waiting && waiting->report.panic.kind == KTI_OOPS))
		return false;
	if (waiting)
		kti_pool_close(waiting, book);
	return draft->is_waiting = true;
}

struct kti_draft *kti_pool_resume(struct kti_draft_pool *pool, struct kti_draft *waiting,
				  const struct kti_text_line *line, struct kti_logbook *book)
{
	struct kti_draft *other = kti_pool_current(pool, line->writer);

	waiting->is_waiting = false;
	if (!other || (other->is_waiting = can_wait(other, line)))
		return waiting;
	if (other->is_proved && other->stage < KTI_TAIL && !kti_draft_is_at_outermost(other) &&
	    (other->has_thread || other->stage > KTI_HEAD)) {
		waiting->report.damage = other->report.damage = kti_oops_mixed;
		if (other->report.panic.kind < waiting->report.panic.kind) {
			struct kti_draft *graver = other;

			other = waiting;
			waiting = graver;
		}
		waiting->foreign = other->culprit;
		if (other->culprit.function)
			waiting->foreign.function =
				kti_arena_format(&waiting->arena, "%s", other->culprit.function);
	}
	kti_pool_close(other, book);
	return waiting;
}

struct kti_draft *kti_pool_owner_of_thread(struct kti_draft_pool *pool, struct kti_draft *draft,
					   const struct kti_text_line *line,
					   struct kti_logbook *book)
{
	struct kti_draft *waiting = kti_pool_find(pool, line->writer, true);
	struct kti_logged named = { 0 };

	if (!waiting || !kti_oops_thread(kti_skip_spaces(line->text), &named, &pool->scratch))
		return draft;
	kti_arena_reset(&pool->scratch);

	int64_t tid = named.panic.tid, own = draft ? draft->report.panic.tid : KTI_UNKNOWN;
	bool is_wanted = draft && draft->report.panic.message && !draft->has_thread &&
			 (own < 0 || own == tid);

	if (waiting->report.panic.tid < 0
		    ? is_wanted || waiting->flags & KTI_EXPLAINS
		    : waiting->report.panic.tid != tid || (is_wanted && own == tid))
		return draft;
	return kti_pool_resume(pool, waiting, line, book);
}

struct kti_draft *kti_pool_open(struct kti_draft_pool *pool, const struct kti_text_line *line,
				const struct kti_headline *headline, struct kti_logbook *book)
{
	struct kti_draft *draft = kti_pool_current(pool, line->writer);

	if (draft && headline && headline->kind != KTI_PANIC && make_wait(pool, draft, line, book))
		draft = NULL;

	bool cut_in = draft && headline && headline->kind != KTI_PANIC &&
		      (kti_draft_is_unfinished(draft) ||
		       (draft->stage == KTI_TRACE &&
			line->number - draft->report.last_line <= NEXT_LINES));

	if (cut_in && kti_draft_is_unfinished(draft) && !draft->report.damage)
		draft->report.damage = "another report begins before its trace has ended";
	if (headline && headline->kind == KTI_PANIC)
		for (struct kti_draft *other = pool->drafts; other < pool->drafts + KTI_MAX_OPEN;
		     other++)
			if (other->stage == KTI_TAIL || other->is_waiting)
				kti_pool_close(other, book);
	for (struct kti_draft *other = pool->drafts; !draft && other < pool->drafts + KTI_MAX_OPEN;
	     other++)
		if (!other->stage)
			draft = other;
	if (!draft)
		draft = &pool->drafts[line->number % KTI_MAX_OPEN];
	kti_pool_close(draft, book);
	/* CPUs' clocks differ a little, but nothing runs on after a panic. */
	if (line->time_ns >= 0 && headline) {
		book->boot += line->time_ns <
			      pool->last_ns - (pool->has_panicked ? CLOCK_SKEW_NS : KTI_QUIET_NS);
		pool->last_ns = line->time_ns;
		pool->has_panicked = headline->kind == KTI_PANIC;
	}
	kti_arena_reset(&draft->arena);
	*draft = (struct kti_draft){ .arena = draft->arena,
				     .writer = line->writer,
				     .flags = headline ? headline->flags : KTI_BARE_TRACE,
				     .last_ns = line->time_ns,
				     .stage = KTI_HEAD,
				     .wants_registers = true,
				     .cut_in = cut_in };
	draft->report = kti_logged_new(
		book, line, headline ? kti_word_copy(&draft->arena, headline->message) : NULL,
		&draft->arena);
	draft->report.kernel = "linux";
	draft->report.is_kdumps = pool->is_kdumps;
	draft->report.release =
		*pool->release ? kti_arena_format(&draft->arena, "%s", pool->release) : NULL;
	draft->report.panic.kind = headline ? headline->kind : KTI_UNKNOWN_KIND;
	return draft;
}
