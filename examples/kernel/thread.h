/* Preemptive threads and their mutexes. Each user task has one thread. */
#ifndef THREAD_H
#define THREAD_H

#include <kt/account.h>

#include "cpu.h"

struct mutex {
	struct thread *owner;
};

#define CPU_KINDS 2

struct thread {
	struct thread *_Atomic next; /* in all_threads */
	unsigned tid;
	unsigned pid; /* 0 for a kernel thread. None is reused, so it can name an owner */
	char name[16];
	enum kt_thread_state state;
	bool is_idle;       /* and so bound to its CPU */
	bool is_privileged; /* only the first user task is */
	unsigned ticks;     /* of the timer, that found it running */
	uint64_t wake_ns;
	struct mutex *waits_for;
	uintptr_t stack_top;
	uintptr_t saved_sp;
	void (*run)(void);
	/* While a user task is in the kernel, these are how it left user mode. */
	struct kt_regs *volatile user_regs;
	struct kt_float_regs float_regs;
	struct kt_account account, task_account;
	struct kt_usage tracks[CPU_KINDS], task_tracks[CPU_KINDS];
};

extern struct thread *_Atomic all_threads;
extern struct thread *current_thread PER_CPU;

/* How long the debugger has kept the world stopped. Sleeps leave that out. It changes
 * only during a stop. */
extern volatile uint64_t stopped_ns;

void thread_init(unsigned cpus);

/* Make the code that is running into this CPU's idle thread. */
void thread_become_idle(void);

/* A '#' in the name stands for the tid. */
struct thread *thread_start(const char *name, void (*run)(void));
struct thread *thread_start_user(const char *name, void (*run)(void));

/* A kernel thread can also just return. */
KT_NORETURN void thread_exit(void);
/* Wait for it to exit, and forget it. */
void thread_join(struct thread *thread);

struct thread *thread_self(void);
void thread_yield(void);
void thread_sleep(unsigned ms);
/* Called by the timer interrupt. */
void thread_tick(void);

/* Take the lock of the list of threads, for good. */
void thread_lock_all(void);

void mutex_lock(struct mutex *mutex);
void mutex_unlock(struct mutex *mutex);

#endif
