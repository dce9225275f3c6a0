/* The threads of a stopped world, from a list that may be corrupt. */
#ifndef KT_STUB_THREADS_H
#define KT_STUB_THREADS_H

#include "stub/stop/stop.h"

/* Zero it to start. The walk yields a thread for each CPU, this one's first, then the others. */
struct kt_thread_walk {
	/* The current thread. */
	struct kt_thread thread;
	uintptr_t handle;
	uint32_t cpu;   /* or KT_NO_CPU */
	uint16_t flags; /* KT_THREAD_IS_* */

	bool damaged; /* some threads could not be reached */

	unsigned cpus_done;
	bool in_list;
	size_t left;
};

/* Yield the next thread that is on a CPU, and nothing after those. */
bool kt_threads_next_on_cpu(struct kt_thread_walk *walk);
bool kt_threads_next(struct kt_thread_walk *walk);

/* After the walk, yield again the thread that it yielded with that handle and CPU. */
void kt_threads_revisit(struct kt_thread_walk *walk, uintptr_t handle, uint32_t cpu);

#endif
