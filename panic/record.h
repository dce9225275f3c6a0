/* The panic record. */
#ifndef KT_PANIC_RECORD_H
#define KT_PANIC_RECORD_H

#include <kt/base.h>

struct kt_record {
	uint8_t *bytes;
	size_t len; /* 0 if there is no record */
	uint32_t crc;
};

/* Build it in the kernel's buffer, most useful items first. The world must be stopped. */
void kt_record_build(struct kt_record *record);

/* That of the panic, or of a dump that the monitor has asked for. */
extern struct kt_record kt_last_record;

#endif
