/* A target, as gdb sees it: each of the kernel's threads is one of gdb's, and nothing can change.
 */
#ifndef KTI_SERVE_SESSION_H
#define KTI_SERVE_SESSION_H

#include "inspect/base/map.h"
#include "inspect/command/command.h"
#include "remote/request.h"

struct kti_served_thread {
	struct kti_thread thread;
	uint64_t id;
	bool is_unwound;
	struct kti_stack stack;
};

struct kti_server {
	struct kt_remote remote;
	struct kti_call *call;
	KTI_VECTOR(char) pending;
	bool is_physical;

	KTI_VECTOR(struct kti_served_thread) threads; /* the one that crashed first */
	struct kti_map by_id;
	struct kti_served_thread *selected;
	size_t listed;
};

/* Failures to list threads go to the report. If this succeeds, close the server afterwards. */
KTI_CHECKED struct kti_error *kti_server_open(struct kti_call *call, struct kti_server *server);
void kti_server_close(struct kti_server *server);

/* Make ready for a new client, and then serve it until it leaves or the user interrupts. */
void kti_server_greet(struct kti_server *server);
void kti_server_talk(struct kti_server *server, int input, int output);

/* Virtual or physical memory, as the client has chosen. */
struct kti_memory *kti_server_memory(const struct kti_server *server);

/* NULL if there is no such thread. */
const struct kti_stack *kti_server_stack(struct kti_server *server, uint64_t id);

/* The requests that libkt's stub lacks, from requests.c. Their context is the kti_server. */
extern const struct kt_remote_part kti_server_requests;

#endif
