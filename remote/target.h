/* What the protocol server needs to know of the thing being debugged. */
#ifndef KT_REMOTE_TARGET_H
#define KT_REMOTE_TARGET_H

#include "remote/packet.h"

#define KT_REMOTE_MAX_REG_SIZE 16
#define KT_REMOTE_ALL_THREADS UINT64_MAX

/* The protocol's own signal numbers. */
enum kt_remote_signal {
	KT_REMOTE_SIGINT = 2,
	KT_REMOTE_SIGTRAP = 5,
	KT_REMOTE_SIGABRT = 6,
	KT_REMOTE_SIGSEGV = 11,
};

enum kt_remote_reg_type {
	KT_REMOTE_INT,
	KT_REMOTE_CODE_PTR,
	KT_REMOTE_DATA_PTR,
	KT_REMOTE_I387_EXT,
};

/* A register's number in the protocol is its index in the machine's table. */
struct kt_remote_reg {
	char name[7];
	uint8_t size; /* in bytes */
	uint8_t type; /* enum kt_remote_reg_type */
	int8_t slot;  /* for the target's own use */
};

struct kt_remote_machine {
	const char *architecture; /* as gdb names it */
	const char *feature;      /* the standard feature that these registers make up */
	const struct kt_remote_reg *regs;
	unsigned reg_count;
};

struct kt_remote_thread {
	uint64_t id; /* not 0 */
	const char *name;
	const char *state;
	int cpu; /* negative if it is on none */
};

/* Each is called only while the target is stopped, with the server's context. */
struct kt_remote_ops {
	kt_packet_send_fn *send;
	/* A client has come or gone: drop its breakpoints. */
	void (*reset)(void *context);

	/* Yield the first thread or the next. Its strings last until the next call. */
	bool (*list_thread)(void *context, bool first, struct kt_remote_thread *thread);
	/* Choose the thread whose registers are accessed. False if there is none with that id. */
	bool (*select_thread)(void *context, uint64_t id);
	/* Values are in the target's byte order. False means unknown, or refused. */
	bool (*read_reg)(void *context, const struct kt_remote_reg *reg, uint8_t *value);
	bool (*write_reg)(void *context, const struct kt_remote_reg *reg, const uint8_t *value);

	/* These return how many bytes were copied. The range never wraps. */
	size_t (*read)(void *context, uint64_t address, void *bytes, size_t len);
	size_t (*write)(void *context, uint64_t address, const void *bytes, size_t len);
	/* Inserting or removing twice is no error. */
	bool (*breakpoint)(void *context, uint64_t address, unsigned kind, bool insert);

	/* Note how a thread, or KT_REMOTE_ALL_THREADS, is to resume. `first` discards the earlier
	 * plan. Of two calls that cover one thread, the earlier wins. False refuses the request. */
	bool (*plan)(void *context, bool first, uint64_t id, bool step);
	/* Make ready to run as planned. False refuses, and leaves the target as it was. */
	bool (*resume)(void *context);
};

#endif
