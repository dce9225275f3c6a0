/* What the protocol server needs to know of the thing being debugged. */
#ifndef KT_REMOTE_TARGET_H
#define KT_REMOTE_TARGET_H

#include "remote/machine.h"
#include "remote/packet.h"

#define KT_REMOTE_ALL_THREADS UINT64_MAX

/* The protocol's own signal numbers. */
enum kt_remote_signal {
	KT_REMOTE_SIGINT = 2,
	KT_REMOTE_SIGTRAP = 5,
	KT_REMOTE_SIGABRT = 6,
	KT_REMOTE_SIGSEGV = 11,
};

struct kt_remote_thread {
	uint64_t id; /* not 0 */
	const char *name;
	const char *state;
	int cpu; /* negative if it is on none */
};

struct kt_remote_action {
	uint64_t thread; /* or KT_REMOTE_ALL_THREADS */
	bool step;
	uint64_t start, end; /* a step may go on while the pc is in this range */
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
	/* Copy a register's kept bytes, in the target's order. False means unknown, or refused. */
	bool (*copy_reg)(void *context, const struct kt_remote_reg *reg, uint8_t *value,
			 bool write);

	/* These return how many bytes were copied. The range never wraps. */
	size_t (*read)(void *context, uint64_t address, void *bytes, size_t len);
	size_t (*write)(void *context, uint64_t address, const void *bytes, size_t len);
	/* Inserting or removing twice is no error. */
	bool (*breakpoint)(void *context, uint64_t address, unsigned kind, bool insert);

	/* Note how threads are to resume. `first` discards the earlier plan. Of two calls that
	 * cover one thread, the earlier wins. False refuses the request. */
	bool (*plan)(void *context, bool first, const struct kt_remote_action *action);
	/* Make ready to run as planned. False refuses, and leaves the target as it was. */
	bool (*resume)(void *context);
};

#endif
