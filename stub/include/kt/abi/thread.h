/* What is stored about a thread. */
#ifndef KT_ABI_THREAD_H
#define KT_ABI_THREAD_H

#define KT_THREAD_NAME_SIZE 32

/* Ids above this stand for CPUs that have no thread. */
#define KT_TID_MAX 0x7ffeffff

enum kt_thread_state {
	KT_THREAD_UNKNOWN,
	KT_THREAD_RUNNING,  /* on a CPU */
	KT_THREAD_RUNNABLE, /* waiting for a CPU */
	KT_THREAD_SLEEPING, /* waiting for time to pass, or for an event */
	KT_THREAD_BLOCKED,  /* waiting for a lock */
	KT_THREAD_STOPPED,  /* suspended */
	KT_THREAD_EXITED,
};

static inline const char *kt_thread_state_name(unsigned state)
{
	static const char names[][9] = { "unknown", "running", "runnable", "sleeping",
					 "blocked", "stopped", "exited" };

	return names[state <= KT_THREAD_EXITED ? state : (unsigned)KT_THREAD_UNKNOWN];
}

#endif
