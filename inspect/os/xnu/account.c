/* What a stackshot's threads and tasks have used. */
#include "inspect/os/xnu/xnu.h"

#define NONE UINT64_MAX

static void set(struct kti_amounts *amounts, enum kt_metric metric, uint64_t amount)
{
	if (amount > INT64_MAX)
		return;
	amounts->of[metric] = amount;
	amounts->known |= 1U << metric;
}

/* Prefer ticks where the timebase is known, since the microseconds are rounded. */
static uint64_t ns_of(const struct kti_xnu_shot *shot, uint64_t ticks, uint64_t us)
{
	int64_t ns = kti_ticks_to_ns(shot->timebase, ticks);

	return ticks != NONE && ns >= 0 ? (uint64_t)ns : us < INT64_MAX / 1000 ? us * 1000 : NONE;
}

static struct kti_amounts counters_in(const struct kti_kcdata *node)
{
	struct kti_kcdata_value counters = kti_kcdata_get(node, "instrs_cycles_snapshot");
	struct kti_amounts amounts = { 0 };

	set(&amounts, KT_INSTRUCTIONS, kti_kcdata_number(counters, "ics_instructions", NONE));
	set(&amounts, KT_CYCLES, kti_kcdata_number(counters, "ics_cycles", NONE));
	return amounts;
}

static struct kti_amounts of_thread(const struct kti_xnu_shot *shot, const struct kti_kcdata *node)
{
	struct kti_kcdata_value ticks = kti_kcdata_get(node, "thread_snapshot"),
				us = kti_kcdata_get(node, "cpu_times");
	struct kti_amounts amounts = counters_in(node);

	/* libkt has to write ticks even for a thread that keeps no account. */
	if (shot->is_libkt && !us.type)
		return amounts;
	set(&amounts, KT_USER_NS,
	    ns_of(shot, kti_kcdata_number(ticks, "ths_user_time", NONE),
		  kti_kcdata_number(us, "user_usec", NONE)));
	set(&amounts, KT_SYSTEM_NS,
	    ns_of(shot, kti_kcdata_number(ticks, "ths_sys_time", NONE),
		  kti_kcdata_number(us, "system_usec", NONE)));
	return amounts;
}

/* A task's own figures are those of its threads that have ended. */
static struct kti_amounts of_task(const struct kti_xnu_shot *shot, const struct kti_xnu_task *task)
{
	struct kti_kcdata_value whole = kti_kcdata_get(task->node, "task_snapshot");
	struct kti_kcdata_value brief = kti_kcdata_get(task->node, "task_delta_snapshot");
	struct kti_amounts sum = counters_in(task->node);

	set(&sum, KT_USER_NS,
	    ns_of(shot,
		  kti_kcdata_number(
			  whole, "ts_user_time_in_terminated_thre",
			  kti_kcdata_number(brief, "tds_user_time_in_terminated_thr", NONE)),
		  NONE));
	set(&sum, KT_SYSTEM_NS,
	    ns_of(shot,
		  kti_kcdata_number(
			  whole, "ts_system_time_in_terminated_th",
			  kti_kcdata_number(brief, "tds_system_time_in_terminated_t", NONE)),
		  NONE));
	KTI_EACH(thread, &task->threads) {
		struct kti_amounts part = of_thread(shot, (*thread)->details);

		part.known &= sum.known;
		kti_amounts_add(&sum, &part);
	}
	/* A sum over only some threads would pass for the task's. */
	sum.known = task->lacks_threads ? 0 : sum.known;
	return sum;
}

void kti_xnu_usage(struct kti_query *q, enum kti_account_by by, kti_usages *usages)
{
	const struct kti_xnu_shot *shot = kti_xnu_of(kti_target_of(q))->shot;
	struct kti_usage row = { .tid = KTI_UNKNOWN, .cpu = KTI_UNKNOWN, .kind = KTI_UNKNOWN };
	kti_threads threads = { 0 };

	if (!shot || by == KTI_BY_CPU) {
		kti_raise(q, KTI_EABSENT, "a %s has no accounts%s", kti_target_of(q)->format,
			  shot ? " of CPUs" : "");
		return;
	}

	kti_xnu_threads(q, &threads);

	for (size_t i = 0; by == KTI_BY_THREAD && i < threads.count; i++) {
		const struct kti_xnu_thread *thread = threads.items[i].own;

		row.tid = thread->shown.tid;
		row.pid = thread->shown.pid;
		row.name = thread->shown.name;
		row.thread = thread->shown.id;
		row.total = of_thread(shot, thread->details);
		*KTI_PUSH(q->arena, usages) = row;
	}
	for (size_t i = 0; by == KTI_BY_TASK && i < shot->tasks.count; i++) {
		row.pid = shot->tasks.items[i]->pid;
		row.name = shot->tasks.items[i]->name;
		row.total = of_task(shot, shot->tasks.items[i]);
		*KTI_PUSH(q->arena, usages) = row;
	}
}
