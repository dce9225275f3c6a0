/* A stream of bytes onto the dump device.
 *
 * A disk has no end of file, so what follows a dump that was cut short would pass for memory.
 * The first block therefore holds a count of the bytes written, and is rewritten after each write.
 * Frames need no count, since each has its dump's id. */
#ifndef KT_PANIC_DISK_H
#define KT_PANIC_DISK_H

#include "panic/encode.h"

enum kt_disk_form {
	KT_DISK_PLAIN,
	KT_DISK_FRAMED,
	KT_DISK_CONSOLE, /* framed too */
};

struct kt_disk {
	uint64_t len;       /* of the stream */
	int error;          /* the first failure; after it bytes are only counted */
	uint64_t stored;    /* on the device */
	bool device_failed; /* and was not merely full */
	enum kt_disk_form form;

	uint32_t id;
	uint64_t flushed; /* of the stream */
	uint64_t counted;
	size_t count_at;
	uint8_t *spare_block; /* the first, or else frames on their way out */
	size_t waiting;       /* of those */
	uint8_t *buffer;
	size_t size;
};

/* The stream must leave a u64 for the count at `count_at`, within its first block. */
void kt_disk_open(struct kt_disk *disk, void *buffer, size_t size, size_t count_at,
		  enum kt_disk_form form, uint32_t id);

/* End the stream with KT_EIO, unless it has failed already, and disown what lies from `len` on. */
void kt_disk_distrust(struct kt_disk *disk, uint64_t len);

kt_sink_fn kt_disk_write;
void kt_disk_pad_to(struct kt_disk *disk, uint64_t len);
/* Copy kernel memory. What cannot be read ends the stream with KT_EIO. */
void kt_disk_copy(struct kt_disk *disk, uint64_t address, uint64_t len);

/* Pad to a whole block and store the rest. */
void kt_disk_close(struct kt_disk *disk);

#endif
