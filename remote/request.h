/* Shared by the files that answer requests. */
#ifndef KT_REMOTE_REQUEST_H
#define KT_REMOTE_REQUEST_H

#include "remote/server.h"

/* A handler appends any data to server->reply, and its result decides what is sent. */
enum kt_request_result {
	KT_REQUEST_DATA, /* no data means "not supported" */
	KT_REQUEST_OK,
	KT_REQUEST_ERROR,
	KT_REQUEST_RESUME,
	KT_REQUEST_DETACH,
	KT_REQUEST_KILL,
};

/* `args` starts after the request's name. */
typedef enum kt_request_result kt_request_fn(struct kt_remote *server, struct kt_scan *args);

/* state.c */
kt_request_fn kt_request_read_regs, kt_request_write_regs, kt_request_read_reg,
	kt_request_write_reg, kt_request_read_memory, kt_request_write_memory,
	kt_request_insert_breakpoint, kt_request_remove_breakpoint;

/* describe.c */
kt_request_fn kt_request_features, kt_request_threads_xml, kt_request_first_threads,
	kt_request_more_threads;

static inline enum kt_request_result kt_request_ok_if(bool done)
{
	return done ? KT_REQUEST_OK : KT_REQUEST_ERROR;
}

#endif
