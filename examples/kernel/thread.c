#include "thread.h"

#include <kt/panic.h>

#include "memory.h"

struct thread *_Atomic all_threads;
struct thread *current_thread PER_CPU;
static struct thread *idle_thread PER_CPU;

static struct cpu_stats {
	unsigned long ticks;
	unsigned long switches;
} cpu_stats PER_CPU;

/* Guards every thread's state and every mutex. It is held across a switch, so that no other CPU
 * can pick a thread whose stack is still in use. */
static struct spinlock scheduler_lock;

static void set_name(struct thread *thread, const char *pattern, unsigned number)
{
	char *out = thread->name;

	for (; *pattern && out < thread->name + sizeof(thread->name) - 2; pattern++) {
		if (*pattern == '#' && number >= 10)
			*out++ = (char)('0' + number / 10 % 10);
		*out++ = (char)(*pattern == '#' ? '0' + (int)(number % 10) : *pattern);
	}
}

/* The thread is complete before it is linked in, because libkt walks the list with no lock. */
static void publish(struct thread *thread)
{
	bool interrupts = spin_lock(&scheduler_lock);
	struct thread *_Atomic *link = &all_threads;

	while (*link)
		link = &(*link)->next;
	*link = thread;
	spin_unlock(&scheduler_lock, interrupts);
}

static struct thread *new_thread(enum kt_thread_state state)
{
	static atomic_uint last_tid;
	struct thread *thread = memory_alloc(sizeof(*thread), 0);

	thread->tid = ++last_tid;
	thread->state = state;
	return thread;
}

void thread_become_idle(void)
{
	struct thread *thread = new_thread(KT_THREAD_RUNNING);

	set_name(thread, "idle/#", board_cpu());
	thread->is_idle = true;
	this_cpu(idle_thread) = this_cpu(current_thread) = thread;
	publish(thread);
}

struct thread *thread_self(void)
{
	bool interrupts = board_interrupts_off();
	struct thread *thread = this_cpu(current_thread);

	board_interrupts_restore(interrupts);
	return thread;
}

static void thread_main(void)
{
	struct thread *self = thread_self();

	spin_unlock(&scheduler_lock, true);
	if (self->pid)
		board_enter_user(self->run, memory_alloc_stack(PAGE_USER));
	self->run();
	kt_panic("thread %s returned", self->name);
}

static void start(const char *name, void (*run)(void), bool user)
{
	static atomic_uint user_tasks;
	struct thread *thread = new_thread(KT_THREAD_RUNNABLE);

	set_name(thread, name, thread->tid);
	thread->pid = user ? thread->tid : 0;
	thread->is_privileged = user && !user_tasks++;
	thread->run = run;
	thread->stack_top = memory_alloc_stack(0);
	thread->saved_sp = board_new_context(thread->stack_top, thread_main);
	publish(thread);
}

void thread_start(const char *name, void (*run)(void))
{
	start(name, run, false);
}

void thread_start_user(const char *name, void (*run)(void))
{
	start(name, run, true);
}

/* Round robin. An idle thread that finds nobody else picks itself. */
static struct thread *pick_next(void)
{
	static struct thread *last_picked;
	struct thread *start = last_picked ? last_picked : all_threads, *thread = start;
	uint64_t now = board_time_ns();

	do {
		thread = thread->next ? thread->next : all_threads;
		if (thread->state == KT_THREAD_SLEEPING && thread->wake_ns <= now)
			thread->state = KT_THREAD_RUNNABLE;
		if (thread->state == KT_THREAD_RUNNABLE && !thread->is_idle)
			return last_picked = thread;
	} while (thread != start);
	return this_cpu(idle_thread);
}

/* Give up the CPU, with the scheduler's lock held. */
static void schedule(enum kt_thread_state state)
{
	struct thread *self = this_cpu(current_thread);

	self->state = state;

	struct thread *next = pick_next();

	next->state = KT_THREAD_RUNNING;
	if (next == self)
		return;
	this_cpu(cpu_stats).switches++;
	board_switch(&self->saved_sp, next->saved_sp, next->stack_top, &this_cpu(current_thread),
		     next);
}

void thread_yield(void)
{
	bool interrupts = spin_lock(&scheduler_lock);

	schedule(KT_THREAD_RUNNABLE);
	spin_unlock(&scheduler_lock, interrupts);
}

void thread_tick(void)
{
	this_cpu(cpu_stats).ticks++;
	thread_yield();
}

void thread_sleep(unsigned ms)
{
	bool interrupts = spin_lock(&scheduler_lock);

	this_cpu(current_thread)->wake_ns = board_time_ns() + ms * 1000000UL;
	schedule(KT_THREAD_SLEEPING);
	spin_unlock(&scheduler_lock, interrupts);
}

void mutex_lock(struct mutex *mutex)
{
	bool interrupts = spin_lock(&scheduler_lock);
	struct thread *self = this_cpu(current_thread);

	self->waits_for = mutex;
	while (mutex->owner)
		schedule(KT_THREAD_BLOCKED);
	self->waits_for = NULL;
	mutex->owner = self;
	spin_unlock(&scheduler_lock, interrupts);
}

void mutex_unlock(struct mutex *mutex)
{
	bool interrupts = spin_lock(&scheduler_lock);

	mutex->owner = NULL;
	for (struct thread *thread = all_threads; thread; thread = thread->next)
		if (thread->waits_for == mutex && thread->state == KT_THREAD_BLOCKED)
			thread->state = KT_THREAD_RUNNABLE;
	spin_unlock(&scheduler_lock, interrupts);
}
