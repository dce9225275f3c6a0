/* Preemptive threads and their mutexes. Threads never end. */
#ifndef THREAD_H
#define THREAD_H

#include <kt/abi/thread.h>

#include "cpu.h"

struct mutex {
	struct thread *owner;
};

struct thread {
	struct thread *_Atomic next; /* in all_threads */
	unsigned tid;
	unsigned pid; /* 0 for a kernel thread */
	char name[16];
	enum kt_thread_state state;
	bool is_idle;       /* and so bound to its CPU */
	bool is_privileged; /* only the first user task is */
	uint64_t wake_ns;
	struct mutex *waits_for;
	uintptr_t stack_top;
	uintptr_t saved_sp;
	void (*run)(void);
};

extern struct thread *_Atomic all_threads;
extern struct thread *current_thread PER_CPU;

/* Make the code that is running into this CPU's idle thread. */
void thread_become_idle(void);

/* A '#' in the name stands for the tid. */
void thread_start(const char *name, void (*run)(void));
void thread_start_user(const char *name, void (*run)(void));

struct thread *thread_self(void);
void thread_yield(void);
void thread_sleep(unsigned ms);
/* Called by the timer interrupt. */
void thread_tick(void);

void mutex_lock(struct mutex *mutex);
void mutex_unlock(struct mutex *mutex);

#endif
