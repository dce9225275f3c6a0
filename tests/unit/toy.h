/* The protocol server over a made-up target, for tests/unit/libkt/test_remote.c and
 * tests/fuzz/packets.c.
 */
#ifndef TOY_H
#define TOY_H

#include "remote/server.h"

#define TOY_MEMORY_AT 0x1000
#define TOY_THREADS 100

struct toy {
	struct kt_remote server;
	char sent[1024];
	size_t sent_len;
	uint8_t memory[256], pc[4];
	unsigned listed, resets;
	char plan[64];
	enum kt_remote_outcome outcome;
};

extern struct toy toy;

#define TOY_PACKET_SIZE 256

void toy_start(void);

/* Returns all that the server sent back, as far as there is room. */
const char *toy_feed(const char *bytes, size_t len);

#endif
