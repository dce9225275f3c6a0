/* The tracer's rings, as streams of events. */
#include "inspect/os/kt/trace.h"

#include <kt/abi/trace.h>
#include <string.h>

#define MAX_CPUS 65536
#define MAX_NAME 256
#define MAX_STEP_BACK_NS 1000000000
#define SAMPLE_DEBUGID KT_DEBUGID(37, 0, 0)

struct tracer {
	struct kti_kt *kt;
	struct kti_arena *arena;
	struct kti_object tracing;
	struct kti_sites sites;
	bool may_have_new_sites;
	bool is_of_process;
	const char *process;
	kti_lanes lanes;
	struct kti_stops stops;
	int64_t until_ns;
	uint64_t ticks_per_second;
	struct kti_map event_names, thread_names;
	struct kti_arena entries; /* of the streams, until they are read again */
};

/* A tid that has had two names has none, since either could be wrong for an event. */
struct kti_kt_thread_name {
	const char *text;
	bool is_ambiguous;
};

struct stream {
	struct kti_stream public;
	struct tracer *tracer;
	KTI_VECTOR(struct kti_kt_event) entries;
	size_t done;
	struct kti_object cpu;
	size_t index;
	struct kti_ring_mark mark;
	int64_t now_ns;
};

static void seek(struct kti_stream *stream, uint64_t number)
{
	((struct stream *)stream)->done = number;
}

static bool next(struct kti_stream *public, struct kti_event *event)
{
	struct stream *stream = (struct stream *)public;

	if (stream->done == stream->entries.count)
		return false;
	*event = stream->entries.items[stream->done].event;
	event->own = &stream->entries.items[stream->done++];
	return true;
}

static void describe(const struct kti_event *event, struct kti_arena *arena,
		     struct kti_details *details)
{
	const struct kti_kt_event *entry = event->own;

	kti_kt_describe(((struct stream *)event->stream)->tracer->kt, entry, arena, details);
	if (!details->thread_name && entry->thread && !entry->thread->is_ambiguous)
		details->thread_name = entry->thread->text;
}

static const struct kti_stream_ops stream_ops = { seek, next, describe, NULL };

/* ---- Opening */

static struct kti_kt_thread_name *thread_of(struct tracer *tracer, int64_t pid, int64_t tid)
{
	uint64_t key = (uint64_t)pid << 32 | (uint32_t)tid;
	struct kti_kt_thread_name *name = kti_map_get(&tracer->thread_names, NULL, key);

	if (!name)
		kti_map_add(&tracer->thread_names, NULL, key,
			    name = KTI_NEW(tracer->arena, struct kti_kt_thread_name));
	return name;
}

static void learn_name(struct tracer *tracer, int64_t pid, int64_t tid, const char *text)
{
	struct kti_kt_thread_name *name = thread_of(tracer, pid, tid);

	if (text && name->text)
		name->is_ambiguous |= strcmp(name->text, text) != 0;
	else if (text)
		name->text = kti_arena_text(tracer->arena, text, MAX_NAME);
}

/* A switch is all that names a thread that has ended. */
static void learn_from_switch(struct tracer *tracer, const struct kti_kt_event *entry)
{
	struct kti_arena scratch = { 0 };
	struct kti_details details;

	kti_kt_describe(tracer->kt, entry, &scratch, &details);
	learn_name(tracer, details.next.pid, details.next.tid, details.next.name);
	kti_arena_free(&scratch);
}

static const char *name_of_event(struct tracer *tracer, uint32_t debugid, bool is_raw)
{
	const char *prefix = is_raw ? "" : "sample.";
	char *name = kti_map_get(&tracer->event_names, prefix, debugid);

	if (!name) {
		name = kti_arena_format(tracer->arena, "%s%s", prefix,
					debugid || is_raw
						? kti_event_name(&tracer->sites, debugid, is_raw)
						: "timer");
		kti_map_add(&tracer->event_names, prefix, debugid, name);
	}
	return name;
}

static enum kti_event_kind kind_of(uint32_t debugid)
{
	return (debugid & 3) == KT_DEBUGID_BEGIN ? KTI_EVENT_BEGIN
	       : (debugid & 3) == KT_DEBUGID_END ? KTI_EVENT_END
						 : KTI_EVENT_POINT;
}

/* A target that is never stopped can load code, and so add sites, at any time. */
static const struct kti_site *site_at(struct tracer *tracer, uint64_t address)
{
	if (!kti_site_at(&tracer->sites, address) && tracer->may_have_new_sites) {
		tracer->may_have_new_sites = false;
		kti_error_free(KTI_ASK_QUIETLY(&tracer->kt->target, tracer->arena, kti_sites_read,
					       tracer->tracing, &tracer->sites));
	}
	return kti_site_at(&tracer->sites, address);
}

static void identify(struct tracer *tracer, uint64_t what, struct kti_kt_event *entry)
{
	struct kti_event *event = &entry->event;
	uint32_t debugid = (uint32_t)(what >> 32);

	entry->is_raw = (what & KT_WHAT_KIND) == KT_WHAT_RAW;
	if ((what & KT_WHAT_KIND) == KT_WHAT_CHANGE) {
		event->kind = KTI_EVENT_CHANGE;
		event->debugid = debugid;
		event->name = kti_kt_change_name(debugid);
	} else if (what & KT_WHAT_KIND) {
		event->kind = entry->is_raw ? kind_of(debugid) : KTI_EVENT_SAMPLE;
		event->debugid = entry->is_raw ? debugid : SAMPLE_DEBUGID;
		event->name = name_of_event(tracer, debugid, entry->is_raw);
	} else if ((entry->site = site_at(tracer, what & ~(uint64_t)KT_WHAT_FLAGS))) {
		event->kind = entry->site->flags & KT_SITE_SWITCH ? KTI_EVENT_SWITCH
								  : kind_of(entry->site->debugid);
		event->debugid = entry->site->debugid;
		event->name = entry->site->name;
	} else {
		event->debugid = KTI_UNKNOWN;
		event->name = "unknown";
		kti_report_damage(
			tracer->kt->target.program.report,
			kti_error(KTI_ECORRUPT, "the sites of some events cannot be read"));
	}
}

static int64_t time_of(const struct tracer *tracer, struct kti_cursor words)
{
	uint64_t ticks = kti_take(&words, 8);
	unsigned __int128 ns = (unsigned __int128)ticks * 1000000000 / tracer->ticks_per_second;

	/* The first ticks after boot can fall just short of 0. */
	return ticks > INT64_MAX || ns > INT64_MAX ? 0 : (int64_t)ns;
}

static struct kti_kt_event decode(struct stream *stream, struct kti_cursor words)
{
	struct tracer *tracer = stream->tracer;
	int64_t time_ns = time_of(tracer, kti_take_bytes(&words, 8));
	uint64_t who = kti_take(&words, 8), what = kti_take(&words, 8);
	struct kti_kt_event entry = { .event = { .time_ns = time_ns,
						 .tid = (uint32_t)who,
						 .pid = (int64_t)(who >> 32),
						 .process = tracer->process,
						 .stream = &stream->public } };

	entry.caller = what & KT_WHAT_CALLER ? kti_take(&words, 8) : 0;
	entry.payload = words;
	entry.thread = thread_of(tracer, entry.event.pid, entry.event.tid);
	identify(tracer, what, &entry);
	if (entry.event.kind == KTI_EVENT_SWITCH)
		learn_from_switch(tracer, &entry);
	return entry;
}

static void add_gap(struct stream *stream, uint64_t count, int64_t time_ns)
{
	const kti_lanes *lanes = &stream->tracer->lanes;
	struct kti_kt_lane lane = { .tid = KTI_UNKNOWN, .pid = KTI_UNKNOWN };

	if (stream->index < lanes->count && lanes->items[stream->index].is_first)
		lane = lanes->items[stream->index];
	if (count)
		KTI_PUSH(&stream->tracer->entries, &stream->entries)->event =
			(struct kti_event){ .kind = KTI_EVENT_LOST,
					    .time_ns = time_ns,
					    .tid = lane.tid,
					    .pid = lane.pid,
					    .process = stream->tracer->process,
					    .name = "lost",
					    .debugid = KTI_UNKNOWN,
					    .lost = (int64_t)count,
					    .stream = &stream->public };
}

/* Leave the events after `until_ns` for the next read. A running target's rings are read one after
 * another, so an effect could otherwise show before its cause. A ring that is losing events is an
 * exception, since its newest would be gone by then. */
static void defer_newest(struct stream *stream, struct kti_ring_mark before, struct kti_ring *ring)
{
	const struct tracer *tracer = stream->tracer;
	size_t count = ring->records.count;

	while (tracer->until_ns && count &&
	       time_of(tracer, ring->records.items[count - 1].words) > tracer->until_ns)
		count--;
	if (count == ring->records.count || (!count && ring->records.items->lost_before))
		return;
	before.enough = 0;
	stream->mark = count ? ring->records.items[count - 1].after : before;
	ring->records.count = count;
	ring->is_full = false;
}

static struct kti_error *fill(struct stream *stream)
{
	struct kti_arena *arena = &stream->tracer->entries;
	struct kti_query q = kti_query_of(stream->cpu.program, arena);
	struct kti_object object = kti_member(&q, stream->cpu, "ring");
	struct kti_ring ring = { 0 };
	struct kti_ring_mark before = stream->mark;
	int64_t now = stream->now_ns;

	memset(&stream->entries, 0, sizeof(stream->entries));
	/* In a process, a ring has no slots until its first event. */
	if (!stream->tracer->kt->host || kti_read(&q, object, "head"))
		kti_ring_read(&q, object, &stream->mark, &ring);
	defer_newest(stream, before, &ring);
	KTI_EACH(record, &ring.records) {
		struct kti_kt_event entry = decode(stream, record->words);
		int64_t time_ns = entry.event.time_ns,
			next_ns = record + 1 < ring.records.items + ring.records.count
					  ? time_of(stream->tracer, record[1].words)
					  : time_ns;

		/* An interrupt, or the setting of the clock, can leave a time a little behind. One
		 * that is far out must not drag the later ones with it. */
		if (time_ns < now - MAX_STEP_BACK_NS ||
		    (time_ns - MAX_STEP_BACK_NS > next_ns && next_ns >= now))
			kti_raise(
				&q, KTI_ECORRUPT,
				"an event's time is far out of order, so it is given that of the one before");
		else
			now = KTI_MAX(time_ns, now);
		entry.event.time_ns = now;
		add_gap(stream, record->lost_before, now);
		*KTI_PUSH(arena, &stream->entries) = entry;
	}
	if (ring.is_outrun)
		now = KTI_MAX(now, stream->tracer->until_ns);
	/* In a running kernel the rest are not lost, but still being written. */
	if (ring.is_full || ring.is_outrun || q.error || !stream->cpu.program->is_live)
		add_gap(stream, ring.lost_after, now);
	stream->now_ns = now;
	stream->public.filled_at_ns = ring.is_full ? now : KTI_UNKNOWN;
	stream->public.is_damaged = q.error;
	return kti_error_wrap(q.error, "%s %zu",
			      stream->public.cpu < 0 ? "ring" : "the ring of CPU", stream->index);
}

static void add_instance(struct kti_query *q, struct tracer *tracer, struct kti_object object,
			 struct kti_trace *trace)
{
	const char *name = kti_read_string(q, kti_read(q, object, "name"), MAX_NAME);
	struct kti_object cpus = kti_member(q, object, "cpus");
	uint64_t count = kti_read(q, object, "cpu_count");

	if (count > MAX_CPUS)
		kti_raise(q, KTI_ECORRUPT, "instance %s claims %" PRIu64 " CPUs", name, count);
	if (q->error)
		return;

	struct kti_instance *instance = KTI_PUSH(tracer->arena, &trace->instances);

	instance->name = name;
	instance->status = kti_tracer_status(q, tracer->tracing, object);

	struct kti_error *damage = kti_take_error(q);

	for (uint64_t cpu = 0; cpu < count && !q->error; cpu++) {
		struct stream *stream = KTI_NEW(tracer->arena, struct stream);

		*stream = (struct stream){
			.public = { .ops = &stream_ops,
				    .instance = name,
				    .stops = &tracer->stops,
				    .cpu = tracer->is_of_process ? KTI_UNKNOWN : (int)cpu },
			.tracer = tracer,
			.index = cpu,
			.cpu = kti_element(q, cpus, cpu),
		};
		*KTI_PUSH(tracer->arena, &instance->streams) = &stream->public;
		if (!object.program->is_live)
			kti_fail(&damage, fill(stream));
	}
	if (damage)
		instance->damage = kti_error_to_text(tracer->arena, damage);
}

/* A thread of a process may have been renamed, and is still the same. */
static struct kti_error *read_lanes(struct tracer *tracer)
{
	memset(&tracer->lanes, 0, sizeof(tracer->lanes));

	struct kti_error *err =
		KTI_ASK(&tracer->kt->target, &tracer->entries, kti_hosted_lanes, &tracer->lanes);

	KTI_EACH(lane, &tracer->lanes) {
		struct kti_kt_thread_name *name = thread_of(tracer, lane->pid, lane->tid);

		if (lane->name && (!name->text || strcmp(name->text, lane->name) != 0))
			name->text = kti_arena_text(tracer->arena, lane->name, MAX_NAME);
	}
	return err;
}

static struct kti_error *learn_threads(struct tracer *tracer)
{
	struct kti_target *target = tracer->kt->host ? tracer->kt->host : &tracer->kt->target;
	kti_threads threads = { 0 };

	kti_error_free(KTI_ASK_QUIETLY(target, tracer->arena, target->ops->threads, &threads));
	KTI_EACH(thread, &threads)
		learn_name(tracer, thread->pid, thread->tid, thread->name);
	return tracer->is_of_process ? read_lanes(tracer) : NULL;
}

static struct kti_error *read_more(struct kti_trace *trace, struct kti_stream **streams,
				   size_t count)
{
	struct tracer *tracer = trace->own;

	kti_arena_free(&tracer->entries);
	tracer->until_ns = trace->until_ns;
	tracer->may_have_new_sites = tracer->kt->host;

	struct kti_error *err = tracer->is_of_process ? read_lanes(tracer)
						      : KTI_ASK(&tracer->kt->target, tracer->arena,
								kti_kt_read_stops, &tracer->stops);

	for (size_t i = 0; i < count; i++) {
		((struct stream *)streams[i])->mark.enough = trace->enough;
		kti_fail(&err, fill((struct stream *)streams[i]));
	}
	trace->enough = 0;
	return err;
}

static void close_trace(struct kti_trace *trace)
{
	struct tracer *tracer = trace->own;

	kti_map_free(&tracer->event_names);
	kti_map_free(&tracer->thread_names);
	kti_arena_free(&tracer->entries);
	if (tracer->kt->host)
		kti_hosted_close(tracer->kt);
}

static void open_trace(struct kti_query *q, struct kti_trace *trace)
{
	struct tracer *tracer = KTI_NEW(q->arena, struct tracer);
	struct kti_map seen = { 0 };

	*tracer = (struct tracer){ .kt = kti_kt_of(q),
				   .arena = q->arena,
				   .is_of_process = trace->has_processes,
				   .process = trace->process };
	if (!kti_kt_facility(q, "kt_tracing", &tracer->tracing))
		kti_raise(q, KTI_ENOTFOUND, "this kernel does not trace");
	else if (!(tracer->ticks_per_second = kti_read(q, tracer->tracing, "ticks_per_second")))
		kti_raise(q, KTI_ECORRUPT, "the tracer's clock has no rate");
	if (q->error)
		return;
	trace->own = tracer;
	trace->close = close_trace;
	trace->read_more = q->program->is_live ? read_more : NULL;
	trace->boot_wall_ns = kti_kt_boot_wall_ns(q);
	kti_worked(q);
	kti_report_damage(q->program->report, learn_threads(tracer));
	kti_sites_read(q, tracer->tracing, &tracer->sites);
	kti_kt_read_stops(q, &tracer->stops);
	for (struct kti_object object = kti_kt_next(q, tracer->tracing, "tracers", &seen);
	     object.address; object = kti_kt_next(q, object, "next", &seen))
		add_instance(q, tracer, object, trace);
	kti_map_free(&seen);
	kti_explain(q, "the tracer's instances");
}

const struct kti_subject kti_kt_trace = { .trace = open_trace };
