/* What the files that read libkt's traces share. */
#ifndef KTI_KT_TRACE_H
#define KTI_KT_TRACE_H

#include "inspect/kernel/kt/kt.h"
#include "inspect/kernel/kt/ring.h"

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
KTI_CHECKED struct kti_error *kti_sites_read(struct kti_object tracing, struct kti_arena *arena,
					     struct kti_sites *sites);
/* NULL if there is none. */
const struct kti_site *kti_site_at(const struct kti_sites *sites, uint64_t address);
/* The name of a site that has this event's id, or else the id in hex. A raw event is named only
 * by a site that fixed its code. */
const char *kti_event_name(const struct kti_sites *sites, uint32_t debugid, bool is_raw);
/* For people: who owns the instance, and what it does not record. NULL if that is as at boot. */
const char *kti_tracer_status(struct kti_object tracing, struct kti_object tracer,
			      struct kti_arena *arena, struct kti_error **err);

/* stops.c: add those that have ended since the last call. */
KTI_CHECKED struct kti_error *kti_kt_read_stops(struct kti_kt *kt, struct kti_arena *arena,
						struct kti_stops *stops);

/* hosted.c */

/* Close it even after an error. */
struct kti_kt *kti_hosted_open(struct kti_target *host, struct kti_error **err);
void kti_hosted_close(struct kti_kt *kt);

/* In a process, the last thread to write each ring. */
struct kti_lane {
	int64_t tid, pid;
	const char *name;
	bool is_first; /* to write it */
};

typedef KTI_VECTOR(struct kti_lane) kti_lanes;

KTI_CHECKED struct kti_error *kti_hosted_lanes(struct kti_kt *kt, struct kti_arena *arena,
					       kti_lanes *lanes);

/* sample.c */
void kti_kt_describe_sample(struct kti_kt *kt, struct kti_cursor parts, struct kti_arena *arena,
			    struct kti_details *details);

#endif
