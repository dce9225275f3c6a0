#include "stub/stop/stop.h"

#include <stdatomic.h>

#include "remote/code.h"
#include "stub/stop/debugger.h"

#if KT_MAX_CPUS > 1 /* or see alone.c */

KT_STUB_CODE;

#pragma weak kt_port_can_break /* See can_break.c. */

/* Long, because a virtual CPU may be off its host's processor for a while. */
#define TIMEOUT_NS 2000000000
/* For one that did not answer last time, or each step would take that long. */
#define IMPATIENT_NS (TIMEOUT_NS / 16)
/* A stop IPI that has had no answer for this long is taken to be lost. */
#define RESEND_NS (TIMEOUT_NS / 4)
/* The timeout when the clock stands still, as a tick count does with interrupts off. */
#define TIMEOUT_SPINS 10000000

/* How often a CPU may put off stopping, and how long it gets each time. */
#define MAX_DEFERRALS 16
#define DEFERRAL_SPINS 1024

#define NOBODY 0

/* The owner moves a CPU from RUNNING to ASKED and from PARKED to RUNNING; the CPU itself moves to
 * PARKED. So one that sleeps through a release finds ASKED, and answers the next stop afresh. */
enum state {
	RUNNING,
	ASKED,
	PARKED,
};

static struct cpu {
	struct kt_stopped_cpu stopped;
	uintptr_t masks; /* from kt_arch_mask_the_rest */
	atomic_uint state;
	atomic_uint entered;
	atomic_uint interrupt_sent;
	atomic_uint interrupt_resent;
	atomic_uint deferrals;
	unsigned reminders;
	bool online;
	bool answered; /* fixed for a whole stop, even if the CPU parks late */
	bool was_silent;
	bool held;
	atomic_uint watching; /* it is held, and runs `watch` in place of parking */
} cpus[KT_MAX_CPUS];

static unsigned cpus_seen; /* none from this number on has been online in a stop */
static atomic_uint owner;  /* a CPU's number plus one */
static void (*watch)(void);
static bool goes_alone;
static atomic_uint is_patching;
static _Alignas(16) char stack[KT_STOP_STACK_SIZE];

static struct cpu *this_cpu(void)
{
	return &cpus[kt_port_cpu()];
}

/* The only atomic read-modify-write on the panic path. A CPU that panics before it can use
 * atomics is alone, or shares no cache with the others. */
static bool swap(atomic_uint *word, unsigned old, unsigned new)
{
	if (*word != old)
		return false;
	if (kt_arch_has_atomics())
		return atomic_compare_exchange_strong(word, &old, new);
	*word = new;
	return true;
}

static void park_if_asked(struct cpu *cpu)
{
	while (swap(&cpu->state, ASKED, PARKED)) {
		if (is_patching) {
			while (is_patching && cpu->state == PARKED)
				kt_arch_relax();
			kt_arch_sync_code();
		}
		for (unsigned round = 0; cpu->state == PARKED; round++)
			kt_port_doze(round);
	}
}

void kt_stop_show(struct kt_regs *regs, uint64_t known_regs)
{
	struct cpu *cpu = this_cpu();

	cpu->stopped = (struct kt_stopped_cpu){ regs, known_regs, 0, *kt_reg(regs, KT_ARCH_SP) };
	cpu->stopped.thread = kt_port_thread_self();
}

bool kt_stop_enter(struct kt_regs *regs, uint64_t known_regs)
{
	struct cpu *cpu = this_cpu();
	uintptr_t masks = kt_arch_mask_the_rest();

	if (!swap(&cpu->entered, false, true)) {
		kt_arch_unmask_the_rest(masks);
		return false;
	}
	cpu->masks = masks;
	kt_debugger_arm_cpu(false);
	kt_stop_show(regs, known_regs);
	return true;
}

bool kt_stop_has_entered(void)
{
	return this_cpu()->entered;
}

void kt_stop_leave(void)
{
	struct cpu *cpu = this_cpu();
	struct kt_stopped_cpu stopped = cpu->stopped;
	uintptr_t masks = cpu->masks;

	for (;;) {
		for (park_if_asked(cpu); cpu->watching; park_if_asked(cpu)) {
			watch();
			kt_arch_relax();
		}
		kt_debugger_arm_cpu(true);
		kt_arch_sync_code();
		cpu->entered = false;
		/* An interrupt that came just before that store took itself for nested. */
		if (cpu->state != ASKED)
			break;
		cpu->entered = true;
		kt_debugger_arm_cpu(false);
		cpu->stopped = stopped;
	}
	kt_arch_unmask_the_rest(masks);
}

bool kt_stop_is_asked(void)
{
	return this_cpu()->state == ASKED;
}

bool kt_stop_take_interrupt(void)
{
	struct cpu *cpu = this_cpu();

	return swap(&cpu->interrupt_sent, true, false) || swap(&cpu->interrupt_resent, true, false);
}

bool kt_stop_defer(struct kt_regs *regs)
{
	struct cpu *cpu = this_cpu();
	uintptr_t pc = *kt_reg(regs, KT_ARCH_PC);

	if (cpu->entered || cpu->state != ASKED || cpu->deferrals >= MAX_DEFERRALS ||
	    (!kt_is_stub_code(pc) && (!kt_port_can_break || kt_port_can_break(pc))))
		return false;
	cpu->deferrals++;
	return true;
}

static bool anyone_is_awaited(uint64_t waited_ns)
{
	for (const struct cpu *cpu = cpus; cpu < cpus + cpus_seen; cpu++)
		if (cpu->state == ASKED &&
		    waited_ns < (cpu->was_silent ? IMPATIENT_NS : TIMEOUT_NS))
			return true;
	return false;
}

/* Keep one stop IPI in flight. Two may coalesce or not, and a leftover would look like the kernel's
 * own. An overdue IPI may be lost or only late, so the CPU is then told to expect one more. */
static void interrupt(struct cpu *cpu, bool is_overdue)
{
	if (!swap(&cpu->interrupt_sent, false, true)) {
		if (!is_overdue)
			return;
		cpu->interrupt_resent = true;
	}
	kt_port_cpu_interrupt((unsigned)(cpu - cpus));
}

/* Counts *next up before it calls the port, so that after a fault it can go on from there. */
static void ask(void *arg)
{
	/* The second half of a pass follows the first at once, so it looks for no new CPUs. */
	unsigned end = goes_alone && owner <= cpus_seen ? cpus_seen : KT_MAX_CPUS, *next = arg;

	while (*next < end) {
		unsigned number = (*next)++;
		struct cpu *cpu = &cpus[number];
		bool is_here = number + 1 == owner || cpu->state == PARKED;

		cpu->online = is_here;
		if (!is_here && !kt_port_cpu_online(number))
			continue;
		cpu->online = true;
		if (number >= cpus_seen)
			cpus_seen = number + 1;
		if (is_here)
			continue;
		cpu->reminders = 0;
		cpu->deferrals = 0;
		cpu->state = ASKED;
		interrupt(cpu, cpu->was_silent);
	}
}

static void remind(void *arg)
{
	const bool *is_overdue = arg;

	for (struct cpu *cpu = cpus; cpu < cpus + cpus_seen; cpu++) {
		bool has_deferred = cpu->reminders < cpu->deferrals;

		if (cpu->state == ASKED && (has_deferred || *is_overdue)) {
			cpu->reminders += has_deferred;
			interrupt(cpu, *is_overdue);
		}
	}
}

static void await_answers(void)
{
	if (!anyone_is_awaited(0))
		return;

	uint64_t start = kt_stop_time_ns(), now = start, sent_at = start;

	for (unsigned spins = 1, moved_at = 0;
	     anyone_is_awaited(now - start) && spins - moved_at < TIMEOUT_SPINS; spins++) {
		uint64_t later = start == KT_NO_TIME ? start : kt_stop_time_ns();

		kt_arch_relax();
		if (later != KT_NO_TIME && later != now) {
			now = later;
			moved_at = spins;
		}

		bool is_overdue =
			now - sent_at >= RESEND_NS || spins - moved_at == TIMEOUT_SPINS / 4;

		if (is_overdue)
			sent_at = now;
		if (is_overdue || spins % DEFERRAL_SPINS == 0)
			kt_stop_try(remind, &is_overdue);
	}
}

/* What crashed may be the very clock or interrupt controller that the port uses here. */
static void stop_others(const struct cpu *self)
{
	unsigned next = 0;

	while (!kt_stop_try(ask, &next))
		;
	await_answers();
	for (struct cpu *cpu = cpus; cpu < cpus + cpus_seen; cpu++) {
		cpu->answered = cpu == self || cpu->state == PARKED;
		cpu->was_silent = cpu->online && !cpu->answered;
	}
}

static void release_others(struct cpu *self)
{
	struct cpu *watcher = self->held ? self : NULL;

	for (struct cpu *cpu = cpus; cpu < cpus + cpus_seen; cpu++) {
		bool held = cpu->held && cpu->answered;

		if (held && !watcher)
			watcher = cpu;
		cpu->watching = cpu == watcher;
		if (!held || cpu == watcher)
			cpu->state = RUNNING;
	}
}

struct job {
	void (*run)(void *);
	void *arg;
};

static void run_stopped(void *arg)
{
	const struct job *job = arg;

	stop_others(this_cpu());
	goes_alone = false;
	kt_debugger_arm_memory(false);
	job->run(job->arg);
	kt_debugger_arm_memory(true);
	if (!goes_alone)
		release_others(this_cpu());
}

bool kt_stop_world(void (*run)(void *), void *arg)
{
	unsigned self = kt_port_cpu();
	uintptr_t unused;

	/* The owner may have let this CPU go already, and be about to finish. */
	while (!swap(&owner, NOBODY, self + 1)) {
		if (cpus[self].state == ASKED) {
			park_if_asked(&cpus[self]);
			return false;
		}
		kt_arch_relax();
	}
	kt_arch_call(run_stopped, &(struct job){ run, arg }, stack + sizeof(stack), &unused);
	owner = NOBODY;
	return true;
}

bool kt_stop_patch(void (*patch)(void *), void *arg)
{
	/* A CPU that is asked again parks again, and so has come back from the port. */
	is_patching = true;
	for (struct cpu *cpu = cpus; cpu < cpus + cpus_seen; cpu++)
		swap(&cpu->state, PARKED, ASKED);
	await_answers();

	bool is_done = !anyone_is_awaited(0) && kt_stop_try(patch, arg);

	kt_arch_sync_code();
	is_patching = false;
	return is_done;
}

bool kt_stop_is_mine(void)
{
	return owner == kt_port_cpu() + 1;
}

void kt_stop_hold(unsigned cpu, void (*while_held)(void))
{
	watch = while_held;
	cpus[cpu].held = true;
}

void kt_stop_end_holds(void)
{
	for (struct cpu *cpu = cpus; cpu < cpus + KT_MAX_CPUS; cpu++)
		cpu->held = false;
}

void kt_stop_go_alone(void)
{
	goes_alone = true;
}

const struct kt_stopped_cpu *kt_stop_cpu(unsigned cpu)
{
	return cpus[cpu].answered ? &cpus[cpu].stopped : NULL;
}

bool kt_stop_is_online(unsigned cpu)
{
	return cpus[cpu].online;
}

#endif
