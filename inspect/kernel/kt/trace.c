/* The tracer's rings, as streams of events. */
#include "inspect/kernel/kt/trace.h"

#include <kt/abi/format.h>
#include <kt/abi/thread.h>
#include <stdlib.h>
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
struct thread_name {
	const char *text;
	bool is_ambiguous;
};

/* A record, decoded as far as is cheap. */
struct entry {
	struct kti_event event;
	uint64_t caller;
	const struct kti_site *site;
	bool is_raw;
	const struct thread_name *thread;
	struct kti_cursor payload;
};

struct stream {
	struct kti_stream public;
	struct tracer *tracer;
	KTI_VECTOR(struct entry) entries;
	size_t done;
	struct kti_object cpu;
	size_t index;
	struct kti_ring_mark mark;
	int64_t now_ns;
};

static void rewind_stream(struct kti_stream *stream)
{
	((struct stream *)stream)->done = 0;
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

static void describe_raw(struct kti_cursor payload, struct kti_arena *arena,
			 struct kti_details *details)
{
	kti_unpack("0x%llx 0x%llx 0x%llx 0x%llx", payload, 4, 8, arena, details);
}

static const struct change {
	uint32_t debugid;
	const char *name, *format;
} changes[] = {
	{ KT_CHANGE_STOP, "trace.stop", "the filter was %s, and the owner %llu" },
	{ KT_CHANGE_RELEASE, "trace.release", "the filter was %s, and the owner %llu" },
	{ KT_CHANGE_ENABLE, "trace.enable", "%s_enable=0x%llx" },
	{ 0, "trace.change", "%s %llu" },
};

static const struct change *change_of(int64_t debugid)
{
	const struct change *change = changes;

	while (change->debugid && change->debugid != debugid)
		change++;
	return change;
}

static void describe_hex(struct kti_cursor payload, struct kti_arena *arena,
			 struct kti_details *details)
{
	uint64_t len = kti_take(&payload, 8), kept = kti_take(&payload, 8);
	struct kti_cursor bytes = kti_take_bytes(&payload, KT_STRING_LEN(kept));
	const char *hex = kti_arena_hex(arena, bytes.at, bytes.left);
	char *spaced = kti_arena_alloc(arena, 3 * bytes.left + 1, 1);

	if (payload.bad)
		return;
	for (size_t i = 0; i < bytes.left; i++)
		memcpy(spaced + 3 * i, (char[]){ ' ', hex[2 * i], hex[2 * i + 1] }, 3);
	*KTI_PUSH(arena, &details->args) = (struct kti_argument){ .number = len };
	*KTI_PUSH(arena, &details->args) =
		(struct kti_argument){ .type = KTI_ARG_TEXT, .text = hex };
	details->text = kti_arena_format(arena, "%" PRIu64 " bytes:%s%s", len, spaced,
					 kept & KT_STRING_CUT ? " ..." : "");
}

static void describe_switch(struct kti_details *details)
{
	const struct kti_argument *args = details->args.items;

	details->next = (struct kti_switch){ .tid = KTI_UNKNOWN, .pid = KTI_UNKNOWN };
	if (details->args.count < KT_SWITCH_ARGS)
		return;
	details->next =
		(struct kti_switch){ (int64_t)args[KT_SWITCH_TID].number,
				     (int64_t)args[KT_SWITCH_PID].number, args[KT_SWITCH_NAME].text,
				     args[KT_SWITCH_IDLE].number, KT_THREAD_UNKNOWN };
	for (unsigned state = 0; state <= KT_THREAD_EXITED && args[KT_SWITCH_LEFT_STATE].text;
	     state++)
		if (!strcmp(args[KT_SWITCH_LEFT_STATE].text, kt_thread_state_name(state)))
			details->next.left_state = state;
}

static void describe_entry(struct kti_kt *kt, const struct entry *entry, struct kti_arena *arena,
			   struct kti_details *details)
{
	const struct kti_site *site = entry->site;

	*details = (struct kti_details){ .caller = entry->caller };
	if (entry->event.kind == KTI_EVENT_SAMPLE)
		kti_kt_describe_sample(kt, entry->payload, arena, details);
	else if (entry->event.kind == KTI_EVENT_CHANGE)
		kti_unpack(change_of(entry->event.debugid)->format, entry->payload, 2, 8, arena,
			   details);
	else if (entry->is_raw)
		describe_raw(entry->payload, arena, details);
	else if (site && site->flags & KT_SITE_HEX)
		describe_hex(entry->payload, arena, details);
	else if (site)
		kti_unpack(site->format, entry->payload, site->arg_count,
			   kt->target.program.arch->word_size, arena, details);
	if (entry->event.kind == KTI_EVENT_SWITCH)
		describe_switch(details);
	if (!site)
		return;
	details->file = site->file;
	details->line = site->line;
	details->is_error = site->flags & KT_SITE_ERROR;
	if (!details->text)
		kti_report_damage(kt->target.program.report,
				  kti_error(KTI_ECORRUPT, "a %s event does not match its format",
					    site->name));
}

static void describe(const struct kti_event *event, struct kti_arena *arena,
		     struct kti_details *details)
{
	const struct entry *entry = event->own;

	describe_entry(((struct stream *)event->stream)->tracer->kt, entry, arena, details);
	if (!details->thread_name && entry->thread && !entry->thread->is_ambiguous)
		details->thread_name = entry->thread->text;
}

static const struct kti_stream_ops stream_ops = { rewind_stream, next, describe, NULL };

/* ---- Opening */

static struct thread_name *thread_of(struct tracer *tracer, int64_t pid, int64_t tid)
{
	uint64_t key = (uint64_t)pid << 32 | (uint32_t)tid;
	struct thread_name *name = kti_map_get(&tracer->thread_names, NULL, key);

	if (!name)
		kti_map_add(&tracer->thread_names, NULL, key,
			    name = KTI_NEW(tracer->arena, struct thread_name));
	return name;
}

static void learn_name(struct tracer *tracer, int64_t pid, int64_t tid, const char *text)
{
	struct thread_name *name = thread_of(tracer, pid, tid);

	if (text && name->text)
		name->is_ambiguous |= strcmp(name->text, text) != 0;
	else if (text)
		name->text = kti_arena_text(tracer->arena, text, MAX_NAME);
}

/* A switch is all that names a thread that has ended. */
static void learn_from_switch(struct tracer *tracer, const struct entry *entry)
{
	struct kti_arena scratch = { 0 };
	struct kti_details details;

	describe_entry(tracer->kt, entry, &scratch, &details);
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

/* What runs on can load code at any time. */
static const struct kti_site *site_at(struct tracer *tracer, uint64_t address)
{
	if (!kti_site_at(&tracer->sites, address) && tracer->may_have_new_sites) {
		tracer->may_have_new_sites = false;
		kti_error_free(kti_sites_read(tracer->tracing, tracer->arena, &tracer->sites));
	}
	return kti_site_at(&tracer->sites, address);
}

static void identify(struct tracer *tracer, uint64_t what, struct entry *entry)
{
	struct kti_event *event = &entry->event;
	uint32_t debugid = (uint32_t)(what >> 32);

	entry->is_raw = (what & KT_WHAT_KIND) == KT_WHAT_RAW;
	if ((what & KT_WHAT_KIND) == KT_WHAT_CHANGE) {
		event->kind = KTI_EVENT_CHANGE;
		event->debugid = debugid;
		event->name = change_of(debugid)->name;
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

static struct entry decode(struct stream *stream, struct kti_cursor words)
{
	struct tracer *tracer = stream->tracer;
	int64_t time_ns = time_of(tracer, kti_take_bytes(&words, 8));
	uint64_t who = kti_take(&words, 8), what = kti_take(&words, 8);
	struct entry entry = { .event = { .time_ns = time_ns,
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
	struct kti_lane lane = { .tid = KTI_UNKNOWN, .pid = KTI_UNKNOWN };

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

/* Rings that run on are read one after another, so an answer could show without its question. Of a
 * ring that is losing events, the newest are all that there is to be had. */
static void put_off_the_newest(struct stream *stream, struct kti_ring_mark before,
			       struct kti_ring *ring)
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

/* In a process, a ring has no slots until its first event. */
static bool is_bare(const struct stream *stream, struct kti_object ring, struct kti_error **err)
{
	return stream->tracer->kt->host && !kti_read(ring, "head", err);
}

static struct kti_error *fill(struct stream *stream)
{
	struct kti_arena *arena = &stream->tracer->entries;
	struct kti_error *err = NULL;
	struct kti_object object = kti_member(stream->cpu, "ring", &err);
	struct kti_ring ring = { 0 };
	struct kti_ring_mark before = stream->mark;
	int64_t now = stream->now_ns;

	memset(&stream->entries, 0, sizeof(stream->entries));
	if (!is_bare(stream, object, &err) && !err)
		err = kti_ring_read(object, &stream->mark, arena, &ring);
	put_off_the_newest(stream, before, &ring);
	KTI_EACH(record, &ring.records) {
		struct entry entry = decode(stream, record->words);
		int64_t time_ns = entry.event.time_ns,
			next_ns = record + 1 < ring.records.items + ring.records.count
					  ? time_of(stream->tracer, record[1].words)
					  : time_ns;

		/* An interrupt, or the setting of the clock, can leave a time a little behind. One
		 * that is far out must not drag the later ones with it. */
		if (time_ns < now - MAX_STEP_BACK_NS ||
		    (time_ns - MAX_STEP_BACK_NS > next_ns && next_ns >= now))
			kti_fail(
				&err,
				kti_error(
					KTI_ECORRUPT,
					"an event's time is far out of order, so it is given that of the one before"));
		else
			now = KTI_MAX(time_ns, now);
		entry.event.time_ns = now;
		add_gap(stream, record->lost_before, now);
		*KTI_PUSH(arena, &stream->entries) = entry;
	}
	if (ring.is_outrun)
		now = KTI_MAX(now, stream->tracer->until_ns);
	/* In a running kernel the rest are not lost, but still being written. */
	if (ring.is_full || ring.is_outrun || err || !stream->cpu.program->is_live)
		add_gap(stream, ring.lost_after, now);
	stream->now_ns = now;
	stream->public.filled_at_ns = ring.is_full ? now : KTI_UNKNOWN;
	stream->public.is_damaged = err;
	return kti_error_wrap(err, "%s %zu", stream->public.cpu < 0 ? "ring" : "the ring of CPU",
			      stream->index);
}

static struct kti_error *add_instance(struct tracer *tracer, struct kti_object tracing,
				      struct kti_object object, struct kti_trace *trace)
{
	struct kti_error *err = NULL;
	const char *name = kti_read_string(object.program, kti_read(object, "name", &err), MAX_NAME,
					   tracer->arena, &err);
	struct kti_object cpus = kti_member(object, "cpus", &err);
	uint64_t count = kti_read(object, "cpu_count", &err);

	KTI_TRY(err);
	if (count > MAX_CPUS)
		return kti_error(KTI_ECORRUPT, "instance %s claims %" PRIu64 " CPUs", name, count);

	struct kti_error *damage = NULL;
	struct kti_instance *instance = KTI_PUSH(tracer->arena, &trace->instances);

	instance->name = name;
	instance->status = kti_tracer_status(tracing, object, tracer->arena, &damage);
	for (uint64_t cpu = 0; cpu < count && !err; cpu++) {
		struct stream *stream = KTI_NEW(tracer->arena, struct stream);

		*stream = (struct stream){
			.public = { .ops = &stream_ops,
				    .instance = name,
				    .stops = &tracer->stops,
				    .cpu = tracer->is_of_process ? KTI_UNKNOWN : (int)cpu },
			.tracer = tracer,
			.index = cpu,
			.cpu = kti_element(cpus, cpu, &err),
		};
		*KTI_PUSH(tracer->arena, &instance->streams) = &stream->public;
		if (!object.program->is_live)
			kti_fail(&damage, fill(stream));
	}
	if (damage)
		instance->damage = kti_error_to_text(tracer->arena, damage);
	return err;
}

static int64_t boot_wall_ns(struct kti_kt *kt)
{
	struct kti_error *err = NULL;
	struct kti_object clock;
	uint64_t ns = kti_kt_facility(kt, "kt_clock", &clock, &err)
			      ? kti_read(clock, "boot_wall_ns", &err)
			      : 0;

	return kti_succeeded(err) && ns ? kti_kt_time(ns) : KTI_UNKNOWN;
}

/* A thread of a process may have been renamed, and is still the same. */
static struct kti_error *read_lanes(struct tracer *tracer)
{
	memset(&tracer->lanes, 0, sizeof(tracer->lanes));

	struct kti_error *err = kti_hosted_lanes(tracer->kt, &tracer->entries, &tracer->lanes);

	KTI_EACH(lane, &tracer->lanes) {
		struct thread_name *name = thread_of(tracer, lane->pid, lane->tid);

		if (lane->name && (!name->text || strcmp(name->text, lane->name) != 0))
			name->text = kti_arena_text(tracer->arena, lane->name, MAX_NAME);
	}
	return err;
}

static struct kti_error *learn_threads(struct tracer *tracer)
{
	struct kti_target *target = tracer->kt->host ? tracer->kt->host : &tracer->kt->target;
	kti_threads threads = { 0 };

	kti_error_free(target->ops->threads(target, tracer->arena, &threads));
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
						      : kti_kt_read_stops(tracer->kt, tracer->arena,
									  &tracer->stops);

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

struct kti_error *kti_kt_trace(struct kti_target *target, struct kti_arena *arena,
			       struct kti_trace *trace)
{
	struct tracer *tracer = KTI_NEW(arena, struct tracer);
	struct kti_error *err = NULL;
	struct kti_map seen = { 0 };
	struct kti_object tracing;

	*tracer = (struct tracer){ .kt = kti_kt_of(target),
				   .arena = arena,
				   .is_of_process = trace->has_processes,
				   .process = trace->process };
	if (!kti_kt_facility(tracer->kt, "kt_tracing", &tracing, &err))
		return err ? err : kti_error(KTI_ENOTFOUND, "this kernel does not trace");
	if (!(tracer->ticks_per_second = kti_read(tracing, "ticks_per_second", &err)))
		return err ? err : kti_error(KTI_ECORRUPT, "the tracer's clock has no rate");
	trace->own = tracer;
	trace->close = close_trace;
	trace->read_more = target->program.is_live ? read_more : NULL;
	trace->boot_wall_ns = boot_wall_ns(tracer->kt);
	tracer->tracing = tracing;

	struct kti_error *first = learn_threads(tracer);

	kti_fail(&first, kti_sites_read(tracing, arena, &tracer->sites));
	kti_fail(&first, kti_kt_read_stops(tracer->kt, arena, &tracer->stops));
	for (struct kti_object object = kti_kt_next(tracing, "tracers", &seen, &err);
	     object.address; object = kti_kt_next(object, "next", &seen, &err))
		kti_fail(&err, add_instance(tracer, tracing, object, trace));
	kti_map_free(&seen);
	kti_fail(&first, kti_error_wrap(err, "the tracer's instances"));
	return first;
}
