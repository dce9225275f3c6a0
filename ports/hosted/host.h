/* What the ports to processes and to Linux share, and what each supplies besides kt/port.h. */
#ifndef KT_PORTS_HOST_H
#define KT_PORTS_HOST_H

#include <kt/abi/anchor.h>

#include "stub/trace/tracer.h"

#define KT_USUAL_ENTRIES 4096

/* ---- From the port */

/* Zeroed memory that is aligned to a page and lasts as long as the tracer, or NULL. */
void *kt_host_map(size_t size);

/* An instance has just started, with bare rings. */
void kt_host_started(struct kt_tracer *tracer);

/* The mask with which a group starts. */
uint32_t kt_host_first_mask(const char *group);

/* ---- keep.c: a thread that may wait */

/* Start the default instance, with that many rings. */
int kt_keep_start(unsigned rings, unsigned long entries);

/* Give the tracer a copy of each site, and point the site at it. */
void kt_keep_sites(struct kt_trace_site *const *sites, size_t count);

/* In a new child, whose other threads have vanished with whatever they held. */
void kt_keep_unlock(void);

/* ---- anchor.c */

struct kt_anchor {
	_Alignas(KT_ANCHOR_ALIGNMENT) char magic[KT_ANCHOR_MAGIC_SIZE];
	uint64_t self, size;
	uint8_t index[KT_ANCHOR_MAX_INDEX];
};

extern struct kt_anchor kt_anchor;

/* Describe the layouts that have been published, so that the tracer can be found. */
void kt_anchor_drop(void);

/* ---- print.c */

void kt_print_unlock(void);
KT_PRINTF(1, 2) void kt_warn(const char *format, ...);

/* ---- As in kt/hosted.h, which the tracer's own sources do without */

#define KT_TRACE_MAX_ENTRIES (1 << 22)
int kt_trace_set_entries(struct kt_trace *instance, unsigned long entries);
int kt_trace_print_last(struct kt_trace *instance, unsigned count);
void kt_hosted_emit_(struct kt_trace_site *site, const uint64_t *args, const void *caller);
void kt_adopt_(struct kt_trace_site *const *sites, size_t count);

#endif
