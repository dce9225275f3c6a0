/* How other facilities reach probes without linking them in. Each is NULL until probes set it. */
#ifndef KT_STUB_PROBED_H
#define KT_STUB_PROBED_H

#include "stub/base/base.h"

struct kt_trace_site;

/* The mode of a site that has a probe, whether or not it also records. */
#define KT_SITE_FOR_PROBE 3

/* `frame` is the frame pointer of the function that the site called. */
extern void (*kt_event_probe)(const struct kt_trace_site *site, const uint64_t *args,
			      uintptr_t frame);

/* Called in a stop while the client is silent. Returns whether that has ended its script. The
 * debugger clears it when the client changes, since only a script's own holds a lease. */
extern bool (*kt_end_if_deserted)(uint64_t silent_ns);

extern uintptr_t (*kt_undo_return_probe)(uintptr_t address);

/* A return address as it was before any return probe replaced it. */
static inline uintptr_t kt_true_return(uintptr_t address)
{
	return kt_undo_return_probe ? kt_undo_return_probe(address) : address;
}

#endif
