/* An all-stop gdb remote server: a state machine that its caller feeds, and that never waits. */
#ifndef KT_REMOTE_SERVER_H
#define KT_REMOTE_SERVER_H

#include "remote/target.h"

struct kt_remote_stop {
	uint64_t thread;
	enum kt_remote_signal signal;
	bool at_breakpoint; /* one of the client's; the pc is at its address */
};

struct kt_remote {
	const struct kt_remote_ops *ops;
	const struct kt_remote_machine *machine;
	void *context;

	struct kt_packet_reader in;
	struct kt_packet reply; /* kept after it is sent, in case the client asks again */
	struct kt_remote_stop stop;
	uint64_t reg_thread;
	uint64_t resume_thread;
	bool request_waits;   /* `in` holds a request that has not been answered */
	bool client_waits;    /* the client resumed the target, and expects to hear of a stop */
	bool interrupt_waits; /* it sent Ctrl-C, and has not been told of a stop for that */
	bool client_knows_swbreak;
};

enum kt_remote_outcome {
	KT_REMOTE_STAY,
	KT_REMOTE_RESUME, /* ops->resume agreed: run */
	KT_REMOTE_DETACH,
	KT_REMOTE_KILL,
};

/* Half of the buffer takes requests and half replies. A half must hold all registers in hex. */
void kt_remote_init(struct kt_remote *server, const struct kt_remote_ops *ops,
		    const struct kt_remote_machine *machine, void *context, char *buffer,
		    size_t size);

/* Take one byte from the line, whether the target runs or not. Only ops->send is called.
 * True means that the client wants the target stopped; if request_waits is then set, feed
 * nothing more before kt_remote_answer. */
bool kt_remote_feed(struct kt_remote *server, uint8_t byte);

/* The target has stopped. A client is told only if it waits: lldb rejects an unasked reply. */
void kt_remote_stopped(struct kt_remote *server, struct kt_remote_stop stop);

/* Answer the waiting request. The target must be stopped. */
enum kt_remote_outcome kt_remote_answer(struct kt_remote *server);

/* Answer with an error, after kt_remote_answer was abandoned half way. */
void kt_remote_refuse(struct kt_remote *server);

#endif
