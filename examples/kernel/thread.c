#include "thread.h"

#include <kt/panic.h>
#include <kt/probe.h>
#include <kt/trace.h>

#include "memory.h"

/* The numbers are XNU's, so that its filters and tools apply. */
KT_TRACE_GROUP(sched, 1, 0x40);
KT_TRACE_GROUP(lock, 1, 0x60);
KT_TRACE_EVENT(sched, switch, 0, 0);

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
static struct thread *last_picked;

static struct kt_account kernel_account;

volatile uint64_t stopped_ns;

/* A stop between the two readings must not make it jump. */
static uint64_t running_ns(void)
{
	uint64_t stopped, now;

	do {
		stopped = stopped_ns;
		now = board_time_ns();
	} while (stopped != stopped_ns);
	return now - stopped;
}

/* QEMU's CPUs are all alike. We call every other one a different kind, to show the split. */
void thread_init(unsigned cpus)
{
	static struct kt_usage tracks[CPU_KINDS];
	uint8_t kinds[MAX_CPUS];

	for (unsigned cpu = 0; cpu < MAX_CPUS; cpu++)
		kinds[cpu] = cpu % CPU_KINDS;
	if (kt_account_init(&(struct kt_account_config){ .cpus = cpus,
							 .granularity = KT_PER_CPU_KIND,
							 .cpu_kinds = kinds,
							 .counters = 1 << KT_CYCLES }))
		kt_panic("libkt refused to keep accounts");
	kt_account_open(&kernel_account, NULL, 0, "kernel", tracks);
}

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
	if (thread->pid)
		kt_account_open(&thread->task_account, NULL, thread->pid, thread->name,
				thread->task_tracks);
	kt_account_open(&thread->account, thread->pid ? &thread->task_account : &kernel_account,
			thread->tid, thread->name, thread->tracks);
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
	kt_account_switch(&thread->account, KT_IDLE_NS);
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

	spin_unlock(&scheduler_lock, !self->pid);
	if (self->pid) {
		uintptr_t stack_top = memory_alloc_stack(PAGE_USER);

		kt_account_cross(KT_USER_NS);
		board_enter_user(self->run, stack_top);
	}
	self->run();
	thread_exit();
}

static struct thread *start(const char *name, void (*run)(void), bool user)
{
	static atomic_uint user_tasks;
	struct thread *thread = new_thread(KT_THREAD_RUNNABLE);

	set_name(thread, name, thread->tid);
	thread->pid = user ? thread->tid : 0;
	thread->is_privileged = user && !user_tasks++;
	thread->run = run;
	thread->stack_top = memory_alloc_stack(0);
	thread->saved_sp = board_new_context(thread->stack_top, thread_main);
	KT_TRACE(sched, start, "tid=%u name=%s", thread->tid, thread->name);
	publish(thread);
	return thread;
}

struct thread *thread_start(const char *name, void (*run)(void))
{
	return start(name, run, false);
}

struct thread *thread_start_user(const char *name, void (*run)(void))
{
	return start(name, run, true);
}

/* Round robin. An idle thread that finds nobody else picks itself. */
static struct thread *pick_next(void)
{
	struct thread *start = last_picked ? last_picked : all_threads, *thread = start;
	uint64_t now = running_ns();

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
	KT_TRACE_SWITCH(sched, state, next->tid, next->pid, next->name, next->is_idle);
	kt_account_switch(&next->account, next->is_idle ? KT_IDLE_NS : KT_SYSTEM_NS);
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
	this_cpu(current_thread)->ticks++;
	thread_yield();
}

void thread_sleep(unsigned ms)
{
	bool interrupts = spin_lock(&scheduler_lock);

	this_cpu(current_thread)->wake_ns = running_ns() + ms * 1000000UL;
	schedule(KT_THREAD_SLEEPING);
	spin_unlock(&scheduler_lock, interrupts);
}

void thread_exit(void)
{
	spin_lock(&scheduler_lock);
	schedule(KT_THREAD_EXITED);
	kt_panic("an exited thread ran");
}

void thread_join(struct thread *thread)
{
	struct thread *_Atomic *link = &all_threads;
	bool interrupts = spin_lock(&scheduler_lock);

	while (thread->state != KT_THREAD_EXITED) {
		this_cpu(current_thread)->wake_ns = running_ns() + TICK_NS;
		schedule(KT_THREAD_SLEEPING);
	}
	while (*link != thread)
		link = &(*link)->next;
	*link = thread->next;
	last_picked = NULL;
	spin_unlock(&scheduler_lock, interrupts);
	kt_probe_forget_stack(thread->stack_top - STACK_SIZE, STACK_SIZE);
	kt_account_close(&thread->account);
	if (thread->pid) {
		kt_account_close(&thread->task_account);
		kt_trace_release(&kt_trace_default, KT_CALLER_KERNEL, thread->pid);
	}
}

void thread_lock_all(void)
{
	spin_lock(&scheduler_lock);
}

void mutex_lock(struct mutex *mutex)
{
	bool interrupts = spin_lock(&scheduler_lock);
	struct thread *self = this_cpu(current_thread);

	self->waits_for = mutex;
	if (mutex->owner) {
		KT_TRACE_BEGIN(lock, wait, "mutex=%p owner=%u", (void *)mutex, mutex->owner->tid);
		while (mutex->owner)
			schedule(KT_THREAD_BLOCKED);
		KT_TRACE_END(lock, wait, "");
	}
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
