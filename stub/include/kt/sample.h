/* Sampling. A trigger fires an action, which records what the CPU is doing in a trace instance. */
#ifndef KT_SAMPLE_H
#define KT_SAMPLE_H

#include <kt/abi/account.h>
#include <kt/regs.h>
#include <kt/trace.h>

KT_BEGIN_DECLS

#define KT_SAMPLE_MAX_TRIGGERS 4
#define KT_SAMPLE_MAX_DEPTH 48

enum kt_sampler {
	KT_SAMPLE_KERNEL_STACK = 1 << 0, /* both stacks follow frame pointers */
	KT_SAMPLE_USER_STACK = 1 << 1,
	KT_SAMPLE_THREAD = 1 << 2, /* its name, its state and what it waits for */

	/* One that kt_port_counters leaves at 0 is left out. */
	KT_SAMPLE_INSTRUCTIONS = 1 << KT_INSTRUCTIONS,
	KT_SAMPLE_CYCLES = 1 << KT_CYCLES,
	KT_SAMPLE_ENERGY = 1 << KT_ENERGY_NJ,
};

/* Name the members that you set, in both of these. */
struct kt_sample_action {
	unsigned samplers;
	unsigned kernel_depth, user_depth; /* 0 for the most */
	bool one_process;
	uint32_t pid;
};

struct kt_sample_trigger {
	/* One of these three. An event fires when the instance records it, or its begin. */
	uint64_t period_ns; /* on each CPU, but no more often than kt_sample_timer is called */
	const char *event;  /* as in "net.rx" */
	uint32_t debugid;

	struct kt_sample_action action;
};

/* Copy these in place of the triggers of the owner's session. They fire while it records, for
 * its processes, and end with it. A sample takes 2 KiB of stack.
 * Context: a thread that may wait.
 * Returns 0; KT_EINVAL; KT_ENOENT if the instance has no such event; or fails as kt_trace_stop
 * does. */
int kt_sample_set(struct kt_trace *instance, enum kt_caller caller, uint64_t owner,
		  const struct kt_sample_trigger *triggers, size_t count);

/* Fire the timers that are due on this CPU. `regs` is what was interrupted.
 * Context: a periodic interrupt or NMI. Never waits. */
void kt_sample_timer(const struct kt_regs *regs);

KT_END_DECLS

#endif
