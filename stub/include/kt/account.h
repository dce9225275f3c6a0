/* Where the CPUs' time went, by thread, task and CPU.
 *
 * At each switch and each crossing, what a CPU has used since the last one is charged to the CPU
 * and to its thread. A task's usage is that of its threads, ended ones included, so the tasks add
 * up to the CPUs exactly. */
#ifndef KT_ACCOUNT_H
#define KT_ACCOUNT_H

#include <kt/abi/account.h>
#include <kt/abi/thread.h>
#include <kt/base.h>

KT_BEGIN_DECLS

struct kt_usage {
	uint64_t of[KT_METRICS];
};

/* Name the members that you set. */
struct kt_account_config {
	unsigned cpus; /* one more than the highest CPU's number; no higher one is measured */
	enum kt_granularity granularity;
	const uint8_t *cpu_kinds; /* for each CPU a small number, from 0; NULL if all are alike */
	unsigned counters;        /* what kt_port_counters supplies: 1 << KT_CYCLES and so on */
};

/* Context: once, before any other call here.
 * Returns 0; KT_EINVAL; or KT_ENODEV if the port has no clock. */
int kt_account_init(const struct kt_account_config *config);

/* How many tracks each account needs: 1, the number of kinds, or the number of CPUs. */
size_t kt_account_tracks(void);

/* Keep one in each thread and each task. Its members are libkt's own. */
struct kt_account {
	unsigned sequence; /* odd while its tracks are being changed */
	uint32_t id;
	uint64_t active_ns; /* when it was opened, or last charged */
	struct kt_usage *tracks;
	struct kt_account *parent, *children, *next, **link;
	char name[KT_THREAD_NAME_SIZE];
};

/* Open a task's account, with `task` NULL, or a thread's in that task. `id` is the pid or the tid.
 * `tracks` has room for kt_account_tracks(), and lasts until the account is closed.
 * Context: a thread that may wait, or boot. */
void kt_account_open(struct kt_account *account, struct kt_account *task, uint32_t id,
		     const char *name, struct kt_usage *tracks);

/* Close the account of a thread that is off the CPUs for good, or of a task. Its usage stays in
 * the totals, and its memory can then be freed.
 * Context: a thread that may wait. Returns 0, or KT_EBUSY for a task that still has threads. */
int kt_account_close(struct kt_account *account);

/* Charge what this CPU has used, and from now on charge `thread`, with time counted as `mode`:
 * KT_USER_NS, KT_SYSTEM_NS or KT_IDLE_NS. A CPU is not measured before its first switch, nor
 * while `thread` is NULL.
 * Context: interrupts off, and not in an NMI. Never waits. */
void kt_account_switch(struct kt_account *thread, enum kt_metric mode);

/* The same, keeping the thread: on entering and leaving user mode. Returns the mode before. */
enum kt_metric kt_account_cross(enum kt_metric mode);

/* All tracks added up, as of their last charge. A metric that the port lacks reads 0.
 * Context: a thread that may wait. */
void kt_account_read(const struct kt_account *account, struct kt_usage *usage);
void kt_account_read_cpu(unsigned cpu, struct kt_usage *usage);

KT_END_DECLS

#endif
