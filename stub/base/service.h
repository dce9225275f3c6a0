/* Each facility publishes what ktinspect may ask of it through the debugger's line. */
#ifndef KT_STUB_SERVICE_H
#define KT_STUB_SERVICE_H

#include <kt/abi/service.h>
#include <stdatomic.h>

#include "remote/service.h"
#include "stub/base/base.h"

struct kt_service {
	const char *name;
	/* It runs with the world stopped, and again for each further packet of a long answer. A NUL
	 * follows the arguments. Returns NULL, or why it refuses. */
	const char *(*run)(char *args, size_t len, struct kt_answer *answer);
	bool takes_locks;
	bool needs_life; /* it is refused after a panic, whose evidence it would destroy */

	struct kt_service *next;
	atomic_uint published;
};

extern struct kt_service *_Atomic kt_services;

/* Context: any. Publishing again does nothing. */
void kt_service_publish(struct kt_service *service);

#endif
