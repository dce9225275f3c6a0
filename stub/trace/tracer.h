/* The tracer's memory. ktinspect reads these members by name. */
#ifndef KT_STUB_TRACER_H
#define KT_STUB_TRACER_H

#include <kt/sample.h>

#include "stub/base/lock.h"
#include "stub/base/ring.h"
#include "stub/base/service.h"

/* What a site's `enabled` holds. Everything that can be decided beforehand is folded into it. */
enum kt_site_mode {
	KT_SITE_OFF,
	KT_SITE_QUICK, /* it fits one slot as it is, and nothing else is to be done */
	KT_SITE_THOROUGH,
};

struct kt_trace_cpu {
	_Alignas(64) struct kt_ring ring;
	uint64_t offset;     /* from this CPU's ticks to ticks since boot */
	uint64_t synced_at;  /* in its ticks */
	uint64_t sync_span;  /* for how many the offset is good; 0 before its first event */
	uint64_t plain_span; /* for a port's own quick path: no more than that */
	uint64_t timer_due_ns[KT_SAMPLE_MAX_TRIGGERS];
	unsigned echoing;
};

/* Each is one word, so that an interrupt can read it while it is being set. */
struct kt_trigger {
	_Alignas(8) uint64_t action; /* 0 if the trigger is unused */
	uint64_t period_ns;
	uint32_t debugid;
};

/* A copy of a session. */
struct kt_owner {
	bool exists, recording, stop_when_full, callers;
	uint64_t id;
	char filter[KT_TRACE_FILTER_MAX + 1];
	uint32_t pids[KT_TRACE_MAX_PIDS], pid_count;
	struct kt_trigger triggers[KT_SAMPLE_MAX_TRIGGERS];
};

struct kt_tracer {
	struct kt_trace *instance;
	const char *name;
	struct kt_tracer *next;
	uint32_t cpu_count;
	uint32_t strays; /* events on CPUs beyond those */
	struct kt_trace_cpu *cpus;

	struct kt_owner background, foreground;

	/* What writers go by, from whichever of those is in force. */
	bool callers, has_event_triggers;
	uint32_t pids[KT_TRACE_MAX_PIDS], pid_count;
	struct kt_trigger triggers[KT_SAMPLE_MAX_TRIGGERS];
	uint8_t types[(UINT16_MAX + 1) / 8];
};

/* An event that has just been recorded. */
struct kt_recorded {
	struct kt_tracer *tracer;
	const struct kt_pin *pin;
	const struct kt_trace_site *site; /* NULL for a raw one */
	uint32_t debugid;
	const uint64_t *payload;
	uintptr_t frame; /* the frame pointer of the function that its site called */
};

struct kt_tracing {
	struct kt_tracer *tracers; /* both lists only grow, at their ends */
	struct kt_trace_group *groups;
	uint64_t ticks_per_second;
	uint32_t entries; /* of the default instance */
	unsigned verbose;
	bool resynchronize;
	atomic_uint lock; /* for all control */

	/* Set by the files that need them, so that the others can be linked alone. */
	void (*echo)(const struct kt_recorded *event);
	void (*fire)(const struct kt_recorded *event);

	/* For a port whose instances start with bare rings. It is called before a ring's first
	 * event, and whenever its clock is set. False loses the event. */
	bool (*attend)(struct kt_tracer *tracer, unsigned cpu);
	bool cpus_are_threads;
};

extern struct kt_tracing kt_tracing;
extern struct kt_service kt_trace_service;

#define KT_FOLLOW(link) __atomic_load_n(&(link), __ATOMIC_ACQUIRE)
#define KT_EACH_GROUP(group)                                                          \
	for (struct kt_trace_group * (group) = KT_FOLLOW(kt_tracing.groups); (group); \
	     (group) = KT_FOLLOW((group)->next))
#define KT_EACH_SITE(site, group)                                               \
	for (struct kt_trace_site * (site) = KT_FOLLOW((group)->sites); (site); \
	     (site) = KT_FOLLOW((site)->next))

static inline bool kt_type_passes(const struct kt_tracer *tracer, uint32_t debugid)
{
	return KT_LOAD(tracer->types[debugid >> 19]) >> (debugid >> 16) % 8 & 1;
}

/* ---- emit.c */

uint64_t kt_trace_ticks(void);

/* While pinned: fill in the first two of an event's words, and store it. */
void kt_trace_write(struct kt_tracer *tracer, const struct kt_pin *pin, uint64_t *words,
		    size_t count);

/* Record a KT_CHANGE_* event, unless the rings are empty. */
void kt_trace_mark(struct kt_tracer *tracer, uint32_t change, const char *text, uint64_t number);

bool kt_trace_passes_pid(const struct kt_tracer *tracer, uint64_t pid);

/* The site that names a raw event, or NULL. */
const struct kt_trace_site *kt_site_of_raw(uint32_t debugid);

/* ---- echo.c */

/* The event's name and text, in at most KT_EVENT_TEXT_SIZE bytes. Returns their length. */
#define KT_EVENT_TEXT_SIZE 240
size_t kt_trace_spell(const struct kt_recorded *event, bool with_place, char *text);

/* ---- list.c */

/* Returns false to hear no more. */
typedef bool kt_show_event_fn(uint64_t ns, unsigned cpu, unsigned tid, const char *text);

/* Show the last events, and return how many there are. One call at a time. */
size_t kt_trace_list(const struct kt_tracer *tracer, size_t count, bool backwards, bool with_place,
		     kt_show_event_fn *show);

/* ---- sites.c */

/* For a site that is KT_SITE_STALE or KT_SITE_FOR_PROBE: fire its probe, work out its mode, and
 * return whether it records. Context: any. */
bool kt_site_attend(struct kt_trace_site *site, const uint64_t *args, uintptr_t frame);

/* The rest need the lock. */

/* Work out each site's mode again. */
void kt_sites_refresh(void);

/* The first site of the event "group.name", or NULL. */
const struct kt_trace_site *kt_site_named(const char *name);

/* ---- control.c */

/* On success, returns 0 with the lock taken, and the owner's session in *session. */
int kt_trace_lock_owned(struct kt_trace *instance, enum kt_caller caller, uint64_t owner,
			struct kt_owner **session);

/* Put the sessions into force, and drop the lock. */
void kt_trace_commit(struct kt_tracer *tracer);

#endif
