/* Writes XNU's kcdata into a buffer. */
#ifndef KT_PANIC_KCDATA_H
#define KT_PANIC_KCDATA_H

#include <kt/abi/kcdata.h>

#include "stub/base/frames.h"

#define KT_KCDATA_SIZE(payload) (KT_KCDATA_HEADER_SIZE + ((payload) + 15) / 16 * 16)

struct kt_kcdata {
	uint8_t *bytes;
	size_t len;
	size_t limit; /* lower it to keep room for what must follow */
	bool full;    /* an item did not fit, and none is added until this is cleared */
};

/* The begin item, the time, and the definitions of our own types for that kind of buffer. */
void kt_kcdata_begin(struct kt_kcdata *out, uint32_t kind, uint64_t now);

/* An item that has no payload. */
void kt_kcdata_mark(struct kt_kcdata *out, uint32_t type, uint64_t flags);

void kt_kcdata_put(struct kt_kcdata *out, uint32_t type, const void *payload, size_t size);
void kt_kcdata_open(struct kt_kcdata *out, uint32_t kind, uint64_t id);

/* Returns the zeroed elements, or NULL if there are none or they do not fit. */
void *kt_kcdata_array(struct kt_kcdata *out, uint32_t type, size_t count, size_t size);

/* Returns whether the stack is deeper than what was put. */
bool kt_kcdata_stack(struct kt_kcdata *out, const struct kt_stack *stack);

/* Its CPU times, and its counters if there are any. */
void kt_kcdata_usage(struct kt_kcdata *out, const struct kt_usage *usage, unsigned metrics);

void kt_kcdata_place(struct kt_kcdata *out, uint32_t cpu, uint32_t flags);

#endif
