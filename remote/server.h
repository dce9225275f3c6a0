/* An all-stop gdb remote server: a state machine that its caller feeds, and that never waits. */
#ifndef KT_REMOTE_SERVER_H
#define KT_REMOTE_SERVER_H

#include "remote/target.h"

#define KT_REMOTE_MAX_PARTS 6

struct kt_remote_stop {
	uint64_t thread;
	enum kt_remote_signal signal;
	const char *reason; /* the protocol's word, such as "swbreak" or "watch"; may be NULL */
	uint64_t address;   /* of a watchpoint */
};

struct kt_remote_part;

struct kt_remote {
	bool request_waits;   /* `in` holds a request that has not been answered */
	bool client_waits;    /* the client resumed the target, and expects to hear of a stop */
	bool interrupt_waits; /* it sent Ctrl-C, and has not been told of a stop for that */
	bool has_client;      /* as far as a serial line can tell */
	bool client_is_lldb;
	uint8_t skips_acks;    /* 2 until the client's last acknowledgement has come */
	bool awaits_ack;       /* of the last packet sent */
	bool is_noisy;         /* See kt_remote_expect_noise. */
	bool has_erred;        /* A packet to or from this client was garbled. */
	uint8_t least_reply;   /* the length to which `reply` may be cut, or 0 */
	uint8_t resends;       /* of `reply` */
	uint32_t request_hash; /* of the request that `reply` answers, or 0 */

	const struct kt_remote_ops *ops;
	void *context;
	struct kt_packet reply; /* kept after it is sent, in case the client asks again */
	struct kt_remote_stop stop;
	uint64_t reg_thread;
	uint64_t resume_thread;
	struct kt_packet_reader in;
	const struct kt_remote_machine *machine;

	/* Further requests, which the caller may add. The first part that knows a request wins. */
	const struct kt_remote_part *parts[KT_REMOTE_MAX_PARTS];

	/* For kt_remote_extras. The caller may set these. */
	const char *triple; /* as LLVM names the machine */
	uint64_t load_offset, image_start;
	uint64_t signature_mask; /* the bits that a signature takes in a return address */
};

/* What makes a client quick and lldb at home: binary transfers, no acknowledgements, threads'
 * names, searches, checksums and the load offset. gdb works without them. */
extern const struct kt_remote_part kt_remote_extras;

enum kt_remote_outcome {
	KT_REMOTE_STAY,
	KT_REMOTE_RESUME, /* ops->resume agreed: run */
	KT_REMOTE_DETACH,
	KT_REMOTE_KILL,
};

/* The server must start as zeros. Half of the buffer takes requests and half replies. */
static inline void kt_remote_init(struct kt_remote *server, const struct kt_remote_ops *ops,
				  const struct kt_remote_machine *machine, void *context,
				  char *buffer, size_t size)
{
	server->ops = ops;
	server->machine = machine;
	server->context = context;
	server->in.packet.data = buffer;
	server->reply.data = buffer + size / 2;
	server->in.packet.size = server->reply.size = size / 2;
}

/* For a line that may lose or change bytes. Acknowledgements stay on, and nothing depends on a NUL,
 * whose loss the checksum would miss. */
static inline void kt_remote_expect_noise(struct kt_remote *server)
{
	server->is_noisy = server->reply.escapes_nul = true;
}

/* Take one byte from the line, whether the target runs or not. Only ops->send is called.
 * True means that the client wants the target stopped; if request_waits is then set, feed
 * nothing more before kt_remote_answer. */
bool kt_remote_feed(struct kt_remote *server, uint8_t byte);

/* The target has stopped. A client is told only if it waits: lldb rejects an unasked reply. */
void kt_remote_stopped(struct kt_remote *server, const struct kt_remote_stop *stop);

/* Answer the waiting request. The target must be stopped. */
enum kt_remote_outcome kt_remote_answer(struct kt_remote *server);

/* Send `reply`, which stays there to be sent again. */
void kt_remote_send(struct kt_remote *server);

/* For a noisy line on which `reply` has long had no acknowledgement. */
void kt_remote_remind(struct kt_remote *server);

/* Answer with an error, after kt_remote_answer was abandoned half way. */
void kt_remote_refuse(struct kt_remote *server);

/* Have the client show text, which must fit half a reply. It must be waiting, for a stop or for the
 * end of a monitor command. */
void kt_remote_print(struct kt_remote *server, const char *text, size_t len);

/* Forget the client and its breakpoints. The target must be stopped. */
void kt_remote_reset(struct kt_remote *server);

#endif
