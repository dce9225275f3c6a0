/* Waits for a grace period. RCU's leaf nodes record the readers and CPUs that hold it up. */
#include "inspect/os/linux/diagnose/sleeper.h"
#include "inspect/os/linux/lib/cpus.h"

#define CPUS_NAMED 8

struct grace_period {
	uint64_t reader; /* a task that left its CPU inside a read-side section, or 0 */
	const char *detail;
};

static const struct grace_period *read_grace_period(struct kti_query *q, bool is_expedited)
{
	struct grace_period *period = KTI_NEW(q->arena, struct grace_period);
	const char *cpus = "";
	size_t count = 0;

	KTI_FOR(q, data, kti_linux_copies(q, kti_global(q, "rcu_data", "struct rcu_data"))) {
		struct kti_object node = kti_follow(q, data, "mynode");
		uint64_t link = kti_read(q, node, is_expedited ? "exp_tasks" : "gp_tasks");

		if (link)
			period->reader =
				link -
				kti_shape_of(q, "task_struct", "rcu_node_entry").node.address;
		if (!(kti_read(q, node, is_expedited ? "expmask" : "qsmask") &
		      kti_read(q, data, "grpmask")))
			continue;
		if (++count <= CPUS_NAMED)
			cpus = kti_arena_format(q->arena, "%s%s%" PRIu64, cpus, *cpus ? ", " : "",
						KTI_KEY(data));
	}
	if (count)
		period->detail = kti_arena_format(q->arena, "no quiescent state yet on CPU%s %s%s",
						  count > 1 ? "s" : "", cpus,
						  count > CPUS_NAMED ? ", ..." : "");
	return period;
}

void kti_linux_explain_rcu(struct kti_query *q, const struct kti_sleeper *sleeper)
{
	static const char *const expedited[] = { "synchronize_rcu_expedited", NULL };
	static const char *const normal[] = { "synchronize_rcu", "synchronize_rcu_normal", NULL };
	struct kti_thread *thread = sleeper->thread;
	bool is_expedited = kti_sleeps_in(q, sleeper, expedited);
	const char *index = is_expedited ? "expedited" : "grace period";

	thread->wait.kind = "rcu";
	/* SRCU and the flavours for tasks have other readers, and a barrier waits for callbacks. */
	if (!is_expedited && !kti_sleeps_in(q, sleeper, normal))
		return;
	if (!kti_map_get(&sleeper->search->indexes, index, 0))
		kti_map_add(&sleeper->search->indexes, index, 0,
			    (void *)read_grace_period(q, is_expedited));

	const struct grace_period *period = kti_map_get(&sleeper->search->indexes, index, 0);

	thread->owner = kti_tid_at(sleeper->search, period->reader);
	thread->wait.label = is_expedited ? "expedited grace period" : "grace period";
	thread->wait.detail = period->detail;
}
