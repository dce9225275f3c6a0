/* What the files that read libkt's traces share. */
#ifndef KTI_KT_TRACE_H
#define KTI_KT_TRACE_H

#include "inspect/os/kt/kt.h"
#include "inspect/os/kt/ring.h"

struct kti_site {
	const char *name, *format, *file;
	unsigned flags, arg_count, line;
	uint32_t debugid;
};

struct kti_sites {
	struct kti_arena *arena;
	KTI_VECTOR(struct kti_listed_site {
		uint64_t address;
		struct kti_site site;
	})
	all;
};

/* sites.c: read every registered site. */
void kti_sites_read(struct kti_query *q, struct kti_object tracing, struct kti_sites *sites);
/* NULL if there is none. */
const struct kti_site *kti_site_at(const struct kti_sites *sites, uint64_t address);
/* The name of a site that has this event's id, or else the id in hex. A raw event is named only
 * by a site that fixed its code. */
const char *kti_event_name(const struct kti_sites *sites, uint32_t debugid, bool is_raw);
/* For people: who owns the instance, and what it does not record. NULL if that is as at boot. */
const char *kti_tracer_status(struct kti_query *q, struct kti_object tracing,
			      struct kti_object tracer);

/* stops.c: add the debugger's stops that have ended since the last call. */
void kti_kt_read_stops(struct kti_query *q, struct kti_stops *stops);

/* anchor.c */

/* Open the tracer at the target's anchor, and make it the query's program. Leave even after an
 * error: that closes the tracer, and gives the query its program back. */
struct kti_kt *kti_hosted_enter(struct kti_query *q);
void kti_hosted_leave(struct kti_query *q);
void kti_hosted_close(struct kti_kt *kt);

/* In a process each ring is a lane, which one thread writes at a time. This is its last writer. */
struct kti_kt_lane {
	int64_t tid, pid;
	const char *name;
	bool is_first; /* no other thread has written it */
};

typedef KTI_VECTOR(struct kti_kt_lane) kti_lanes;

void kti_hosted_lanes(struct kti_query *q, kti_lanes *lanes);

/* A record of the tracer's, decoded as far as is cheap. */
struct kti_kt_event {
	struct kti_event event;
	uint64_t caller;
	const struct kti_site *site;
	bool is_raw;
	const struct kti_kt_thread_name *thread;
	struct kti_cursor payload;
};

/* events.c: an event's text and arguments, and the name of a change to the tracer. */
void kti_kt_describe(struct kti_kt *kt, const struct kti_kt_event *entry, struct kti_arena *arena,
		     struct kti_details *details);
const char *kti_kt_change_name(uint32_t debugid);

/* sample.c */
void kti_kt_describe_sample(struct kti_kt *kt, struct kti_cursor parts, struct kti_arena *arena,
			    struct kti_details *details);

#endif
