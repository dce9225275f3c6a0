/* The log ring's memory. ktinspect reads these members by name. */
#ifndef KT_STUB_RING_H
#define KT_STUB_RING_H

#include <kt/abi/log.h>
#include <kt/log.h>

#include <stdatomic.h>

/* A line takes consecutive slots. */
struct kt_log_slot {
	atomic_uintptr_t stamp;
	uint64_t time_ns;
	uint16_t cpu;
	uint8_t level;
	uint8_t part;  /* of its line, from 0 */
	uint8_t parts; /* how many the line has */
	uint8_t len;   /* of this part */
	char text[106];
};

struct kt_log_ring {
	atomic_uintptr_t head; /* the next free position; it only grows */
	uintptr_t count;       /* of slots: a power of two, or 0 before kt_log_init */
	struct kt_log_slot *slots;
	atomic_uintptr_t dropped; /* the position after the newest one that its writer gave up */
};

extern struct kt_log_ring kt_log_ring;

/* Like kt_log_read, but skips a line whose writer has been stopped. */
bool kt_log_read_stopped(struct kt_log_reader *reader, struct kt_log_line *line);

#endif
