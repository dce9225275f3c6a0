/* For the files that answer requests. */
#ifndef KT_REMOTE_REQUEST_H
#define KT_REMOTE_REQUEST_H

#include "remote/server.h"

/* A handler appends any data to server->reply, and its result decides what is sent. */
enum kt_request_result {
	KT_REQUEST_DATA, /* no data means "not supported" */
	KT_REQUEST_RESUME = KT_REMOTE_RESUME,
	KT_REQUEST_DETACH = KT_REMOTE_DETACH,
	KT_REQUEST_KILL = KT_REMOTE_KILL,
	KT_REQUEST_OK,
	KT_REQUEST_ERROR,
};

/* The most data in a reply once the line has made an error. Two errors in one packet can cancel in
 * its checksum, and a short packet seldom has two. */
#define KT_WARY_REPLY 128

/* `args` starts after the request's name. */
typedef enum kt_request_result kt_request_fn(struct kt_remote *server, struct kt_scan *args);

struct kt_request {
	const char *name; /* the first that begins a request wins; NULL ends a list */
	kt_request_fn *handle;
};

struct kt_remote_part {
	const struct kt_request *requests;
	/* For the reply to qSupported, each after a ';'. From a '|' on they need a reliable line.
	 */
	const char *features;
};

static inline enum kt_request_result kt_request_ok_if(bool done)
{
	return done ? KT_REQUEST_OK : KT_REQUEST_ERROR;
}

/* ---- server.c */

void kt_request_put_stop(struct kt_remote *server, const struct kt_remote_stop *stop);

/* ---- run.c */

kt_request_fn kt_request_choose_thread, kt_request_thread_alive, kt_request_resume;

/* Scan c, s, Cxx, Sxx or rSTART,END. */
void kt_scan_action(struct kt_scan *args, struct kt_remote_action *action);

/* Run as planned, or else report that the thread was interrupted at once. */
enum kt_request_result kt_request_run(struct kt_remote *server, uint64_t thread, bool planned);

/* ---- state.c */

kt_request_fn kt_request_read_regs, kt_request_read_reg, kt_request_write_reg,
	kt_request_read_memory, kt_request_write_memory, kt_request_insert_breakpoint,
	kt_request_remove_breakpoint;

bool kt_request_select(struct kt_remote *server);

/* How many registers "g" and "G" carry. The client asks for the rest one by one. */
unsigned kt_request_regs_that_fit(const struct kt_remote *server);

/* Read a range into the request's own buffer, at most half a reply of it. 0 if it is bad. */
size_t kt_request_read(struct kt_remote *server, struct kt_scan *args);

/* ---- describe.c */

/* A document is never stored. Each request generates it anew, and keeps the part asked for. */
struct kt_window {
	struct kt_packet *reply;
	uint64_t skip, left;
	bool more;
};

typedef void kt_describe_fn(struct kt_remote *server, struct kt_window *window);

/* Append text that needs no escapes, with `number` in place of one of these, which is its base. */
#define KT_DECIMAL "\x0a"
#define KT_HEX "\x10"
void kt_window_put(struct kt_window *window, const char *text, unsigned long number);
enum kt_request_result kt_request_window(struct kt_remote *server, struct kt_scan *args,
					 kt_describe_fn *describe);

kt_request_fn kt_request_features, kt_request_list_threads;

#endif
