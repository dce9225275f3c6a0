/* What an adapter knows of the processes that its kernel runs. */
#ifndef KTI_USERLAND_H
#define KTI_USERLAND_H

#include "inspect/memory/paging.h"
#include "inspect/model/target.h"

typedef KTI_VECTOR(const char *) kti_strings;

struct kti_figure {
	uint64_t value;
	const char *reason; /* why there is no value, or NULL */
};

/* What `ps` would add to a thread's record. */
struct kti_thread_details {
	struct kti_figure ppid, uid, euid, asleep_ns;
	struct kti_figure rss, vsz; /* these and the rest are its process's */
	kti_strings args;
	const char *why_no_args;
};

/* A process's half of the address space. */
struct kti_user_space {
	struct kti_memory memory; /* its errors say whether a page is swapped out, absent, ... */
	struct kti_paging paging;
	/* Why an address that the page tables do not map has no page: "is swapped out". */
	const char *(*why_no_page)(struct kti_query *q, struct kti_user_space *self,
				   uint64_t address);
};

/* Each of these leaves its results in the query's arena. */
struct kti_userland {
	/* Fill in one record for each thread. A value that the dump was not meant to hold has a
	 * reason, and is no damage. */
	void (*describe)(struct kti_query *q, const kti_threads *threads, bool wants_args,
			 struct kti_thread_details *details);
	/* The next two fail with KTI_ENOTFOUND for a thread that has no user mode. */
	struct kti_user_space *(*space)(struct kti_query *q, const struct kti_thread *thread);
	void (*regs)(struct kti_query *q, const struct kti_thread *thread, struct kti_regs *regs);
	/* The user stack of each thread, whose note says why it is empty or stops early. A frame's
	 * module is its mapping's path. */
	void (*stacks)(struct kti_query *q, const kti_threads *threads, struct kti_stack *stacks);
};

#endif
