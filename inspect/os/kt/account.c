/* libkt's accounts: the time and the counters of each CPU, task and thread. */
#include "inspect/base/map.h"
#include "inspect/os/kt/kt.h"

#define MAX_TRACKS 65536

/* What a CPU's thread had run for since its last charge. In a lockup that is nearly everything. */
struct uncharged {
	uint64_t account, track, mode, ns;
};

struct walk {
	KTI_VECTOR(struct uncharged) uncharged; /* by CPU */

	enum kti_account_by by;
	kti_usages *found;
	uint64_t tracks, granularity;
	unsigned metrics;
	struct kti_map seen;
};

/* A kernel may have fewer metrics than we know, or more. */
static struct kti_amounts read_amounts(struct kti_query *q, struct walk *walk,
				       struct kti_object usage)
{
	struct kti_object array = kti_member(q, usage, "of");
	struct kti_amounts amounts = { .known = walk->metrics };

	for (size_t i = 0; i < KT_METRICS && i < kti_type_strip(array.type)->length; i++)
		amounts.of[i] = kti_read(q, kti_element(q, array, i), "");
	return amounts;
}

static struct kti_usage empty_usage(struct kti_query *q, struct walk *walk)
{
	struct kti_usage usage = {
		.tid = KTI_UNKNOWN, .pid = KTI_UNKNOWN, .cpu = KTI_UNKNOWN, .kind = KTI_UNKNOWN
	};

	usage.tracks_are_cpus = walk->granularity == KT_PER_CPU;
	if (walk->by != KTI_BY_CPU && walk->granularity != KT_PER_SYSTEM)
		for (uint64_t i = 0; i < walk->tracks; i++)
			KTI_PUSH(q->arena, &usage.tracks);
	return usage;
}

static void add_uncharged(const struct uncharged *time, struct kti_usage *usage)
{
	usage->total.of[time->mode] += time->ns;
	usage->uncharged_ns += time->ns;
	if (time->track < usage->tracks.count)
		usage->tracks.items[time->track].of[time->mode] += time->ns;
}

static void add_account(struct kti_query *q, struct walk *walk, struct kti_object account,
			struct kti_usage *usage)
{
	struct kti_object tracks = kti_member(q, account, "tracks");

	usage->mid_update |= kti_read(q, account, "sequence") % 2;
	for (uint64_t i = 0; i < walk->tracks && !q->error; i++) {
		struct kti_amounts amounts = read_amounts(q, walk, kti_element(q, tracks, i));

		kti_amounts_add(&usage->total, &amounts);
		if (i < usage->tracks.count)
			kti_amounts_add(&usage->tracks.items[i], &amounts);
	}
	KTI_EACH(time, &walk->uncharged)
		if (time->account == account.address)
			add_uncharged(time, usage);
}

static void yield(struct kti_query *q, struct walk *walk, struct kti_usage usage)
{
	if (!q->error)
		*KTI_PUSH(q->arena, walk->found) = usage;
}

static void add_thread(struct kti_query *q, struct walk *walk, struct kti_object thread,
		       int64_t pid)
{
	struct kti_usage usage = empty_usage(q, walk);

	usage.tid = (int64_t)kti_read(q, thread, "id");
	usage.pid = pid;
	usage.name = kti_read_text(q, thread, "name");
	usage.thread = kti_arena_format(q->arena, "%" PRId64, usage.tid);
	add_account(q, walk, thread, &usage);
	yield(q, walk, usage);
}

static void add_task(struct kti_query *q, struct walk *walk, struct kti_object task)
{
	struct kti_usage usage = empty_usage(q, walk);

	usage.pid = (int64_t)kti_read(q, task, "id");
	usage.name = kti_read_text(q, task, "name");
	add_account(q, walk, task, &usage);
	for (struct kti_object thread = kti_kt_next(q, task, "children", &walk->seen);
	     thread.address; thread = kti_kt_next(q, thread, "next", &walk->seen)) {
		if (walk->by == KTI_BY_THREAD)
			add_thread(q, walk, thread, usage.pid);
		else
			add_account(q, walk, thread, &usage);
	}
	if (walk->by == KTI_BY_TASK)
		yield(q, walk, usage);
}

static void add_tasks(struct kti_query *q, struct walk *walk, struct kti_object root)
{
	struct kti_usage ended = empty_usage(q, walk);

	ended.name = "(ended tasks)";
	add_account(q, walk, root, &ended);
	if (walk->by == KTI_BY_TASK)
		yield(q, walk, ended);
	for (struct kti_object task = kti_kt_next(q, root, "children", &walk->seen); task.address;
	     task = kti_kt_next(q, task, "next", &walk->seen))
		add_task(q, walk, task);
}

static void add_cpu(struct kti_query *q, struct walk *walk, struct kti_object cpu, int number,
		    int64_t now)
{
	uint64_t charged_at = kti_read(q, cpu, "charged_at");
	struct uncharged time = { kti_read(q, cpu, "thread"), kti_read(q, cpu, "track"),
				  kti_read(q, cpu, "mode"), 0 };

	if (time.mode > KT_IDLE_NS) {
		kti_raise(q, KTI_ECORRUPT, "that of CPU %d is corrupt", number);
		return;
	}
	if (time.account && now >= 0 && (uint64_t)now > charged_at)
		time.ns = (uint64_t)now - charged_at;
	*KTI_PUSH(q->arena, &walk->uncharged) = time;
	if (walk->by != KTI_BY_CPU)
		return;

	struct kti_usage usage = empty_usage(q, walk);

	usage.cpu = number;
	usage.kind = (int)kti_read(q, cpu, "kind");
	usage.mid_update = kti_read(q, cpu, "sequence") % 2;
	usage.total = read_amounts(q, walk, kti_member(q, cpu, "usage"));
	add_uncharged(&time, &usage);
	yield(q, walk, usage);
}

static void add_cpus(struct kti_query *q, struct walk *walk, struct kti_object all,
		     const struct kti_record *panic)
{
	int64_t now = panic->causes.count ? kti_kt_time(panic->causes.items->time_ns) : KTI_UNKNOWN;
	struct kti_object cpus = kti_member(q, all, "cpus");
	uint64_t count = kti_read(q, all, "cpu_count");

	if (now < 0)
		kti_report_note(
			all.program->report,
			"the time of the stop is not known, so each CPU's time since its last charge is left out");
	if (count > kti_type_strip(cpus.type)->length)
		kti_raise(q, KTI_ECORRUPT, "they claim %" PRIu64 " CPUs", count);
	for (uint64_t i = 0; i < count && !q->error; i++)
		add_cpu(q, walk, kti_element(q, cpus, i), (int)i, now);
}

static void read_usage(struct kti_query *q, enum kti_account_by by, kti_usages *usages)
{
	struct walk walk = { .by = by, .found = usages };
	struct kti_object all;

	if (!kti_kt_facility(q, "kt_accounts", &all)) {
		kti_raise(q, KTI_ENOTFOUND, "this kernel keeps no accounts");
		return;
	}
	walk.tracks = kti_read(q, all, "tracks");
	walk.granularity = kti_read(q, all, "granularity");
	walk.metrics = (unsigned)kti_read(q, all, "metrics");
	if (!walk.tracks || walk.tracks > MAX_TRACKS)
		kti_raise(q, KTI_ECORRUPT, "they claim %" PRIu64 " tracks", walk.tracks);
	add_cpus(q, &walk, all, &kti_kt_of(q)->last_panic->record);
	if (by != KTI_BY_CPU && !q->error)
		add_tasks(q, &walk, kti_member(q, all, "root"));
	kti_map_free(&walk.seen);
	kti_explain(q, "the accounts");
}

const struct kti_subject kti_kt_account = { .usage = read_usage };
