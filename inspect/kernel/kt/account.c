#include "inspect/base/map.h"
#include "inspect/kernel/kt/kt.h"

#define MAX_TRACKS 65536

/* What a CPU's thread had run for since its last charge. In a lockup that is nearly everything. */
struct uncharged {
	uint64_t account, track, mode, ns;
};

struct walk {
	KTI_VECTOR(struct uncharged) uncharged; /* by CPU */
	struct kti_arena *arena;
	enum kti_account_by by;
	kti_usages *found;
	uint64_t tracks, granularity;
	unsigned metrics;
	struct kti_map seen;
	struct kti_error *err;
};

/* A kernel may have fewer metrics than we know, or more. */
static struct kti_amounts read_amounts(struct walk *walk, struct kti_object usage)
{
	struct kti_object array = kti_member(usage, "of", &walk->err);
	struct kti_amounts amounts = { .known = walk->metrics };

	for (size_t i = 0; i < KT_METRICS && i < kti_type_strip(array.type)->length; i++)
		amounts.of[i] = kti_read(kti_element(array, i, &walk->err), "", &walk->err);
	return amounts;
}

static struct kti_usage empty_usage(struct walk *walk)
{
	struct kti_usage usage = {
		.tid = KTI_UNKNOWN, .pid = KTI_UNKNOWN, .cpu = KTI_UNKNOWN, .kind = KTI_UNKNOWN
	};

	usage.tracks_are_cpus = walk->granularity == KT_PER_CPU;
	if (walk->by != KTI_BY_CPU && walk->granularity != KT_PER_SYSTEM)
		for (uint64_t i = 0; i < walk->tracks; i++)
			KTI_PUSH(walk->arena, &usage.tracks);
	return usage;
}

static void add_uncharged(const struct uncharged *time, struct kti_usage *usage)
{
	usage->total.of[time->mode] += time->ns;
	usage->uncharged_ns += time->ns;
	if (time->track < usage->tracks.count)
		usage->tracks.items[time->track].of[time->mode] += time->ns;
}

static void add_account(struct walk *walk, struct kti_object account, struct kti_usage *usage)
{
	struct kti_object tracks = kti_member(account, "tracks", &walk->err);

	usage->mid_update |= kti_read(account, "sequence", &walk->err) % 2;
	for (uint64_t i = 0; i < walk->tracks && !walk->err; i++) {
		struct kti_amounts amounts = read_amounts(walk, kti_element(tracks, i, &walk->err));

		kti_amounts_add(&usage->total, &amounts);
		if (i < usage->tracks.count)
			kti_amounts_add(&usage->tracks.items[i], &amounts);
	}
	KTI_EACH(time, &walk->uncharged)
		if (time->account == account.address)
			add_uncharged(time, usage);
}

static struct kti_object follow(struct walk *walk, struct kti_object account, const char *link)
{
	return kti_kt_next(account, link, &walk->seen, &walk->err);
}

static void yield(struct walk *walk, struct kti_usage usage)
{
	if (!walk->err)
		*KTI_PUSH(walk->arena, walk->found) = usage;
}

static void add_thread(struct walk *walk, struct kti_object thread, int64_t pid)
{
	struct kti_usage usage = empty_usage(walk);

	usage.tid = (int64_t)kti_read(thread, "id", &walk->err);
	usage.pid = pid;
	usage.name = kti_read_text(thread, "name", walk->arena, &walk->err);
	usage.thread = kti_arena_format(walk->arena, "%" PRId64, usage.tid);
	add_account(walk, thread, &usage);
	yield(walk, usage);
}

static void add_task(struct walk *walk, struct kti_object task)
{
	struct kti_usage usage = empty_usage(walk);

	usage.pid = (int64_t)kti_read(task, "id", &walk->err);
	usage.name = kti_read_text(task, "name", walk->arena, &walk->err);
	add_account(walk, task, &usage);
	for (struct kti_object thread = follow(walk, task, "children"); thread.address;
	     thread = follow(walk, thread, "next")) {
		if (walk->by == KTI_BY_THREAD)
			add_thread(walk, thread, usage.pid);
		else
			add_account(walk, thread, &usage);
	}
	if (walk->by == KTI_BY_TASK)
		yield(walk, usage);
}

static void add_tasks(struct walk *walk, struct kti_object root)
{
	struct kti_usage ended = empty_usage(walk);

	ended.name = "(ended tasks)";
	add_account(walk, root, &ended);
	if (walk->by == KTI_BY_TASK)
		yield(walk, ended);
	for (struct kti_object task = follow(walk, root, "children"); task.address;
	     task = follow(walk, task, "next"))
		add_task(walk, task);
}

static void add_cpu(struct walk *walk, struct kti_object cpu, int number, int64_t now)
{
	uint64_t charged_at = kti_read(cpu, "charged_at", &walk->err);
	struct uncharged time = { kti_read(cpu, "thread", &walk->err),
				  kti_read(cpu, "track", &walk->err),
				  kti_read(cpu, "mode", &walk->err), 0 };

	if (time.mode > KT_IDLE_NS) {
		kti_fail(&walk->err, kti_error(KTI_ECORRUPT, "that of CPU %d is corrupt", number));
		return;
	}
	if (time.account && now >= 0 && (uint64_t)now > charged_at)
		time.ns = (uint64_t)now - charged_at;
	*KTI_PUSH(walk->arena, &walk->uncharged) = time;
	if (walk->by != KTI_BY_CPU)
		return;

	struct kti_usage usage = empty_usage(walk);

	usage.cpu = number;
	usage.kind = (int)kti_read(cpu, "kind", &walk->err);
	usage.mid_update = kti_read(cpu, "sequence", &walk->err) % 2;
	usage.total = read_amounts(walk, kti_member(cpu, "usage", &walk->err));
	add_uncharged(&time, &usage);
	yield(walk, usage);
}

static void add_cpus(struct walk *walk, struct kti_object all, const struct kti_record *panic)
{
	int64_t now = panic->causes.count ? kti_kt_time(panic->causes.items->time_ns) : KTI_UNKNOWN;
	struct kti_object cpus = kti_member(all, "cpus", &walk->err);
	uint64_t count = kti_read(all, "cpu_count", &walk->err);

	if (now < 0)
		kti_report_note(
			all.program->report,
			"the time of the stop is not known, so each CPU's time since its last charge is left out");
	if (count > kti_type_strip(cpus.type)->length)
		kti_fail(&walk->err, kti_error(KTI_ECORRUPT, "they claim %" PRIu64 " CPUs", count));
	for (uint64_t i = 0; i < count && !walk->err; i++)
		add_cpu(walk, kti_element(cpus, i, &walk->err), (int)i, now);
}

struct kti_error *kti_kt_usage(struct kti_target *target, enum kti_account_by by,
			       struct kti_arena *arena, kti_usages *usages)
{
	struct walk walk = { .arena = arena, .by = by, .found = usages };
	struct kti_object all;

	if (!kti_kt_facility(kti_kt_of(target), "kt_accounts", &all, &walk.err))
		return walk.err ? walk.err
				: kti_error(KTI_ENOTFOUND, "this kernel keeps no accounts");
	walk.tracks = kti_read(all, "tracks", &walk.err);
	walk.granularity = kti_read(all, "granularity", &walk.err);
	walk.metrics = (unsigned)kti_read(all, "metrics", &walk.err);
	if (!walk.tracks || walk.tracks > MAX_TRACKS)
		kti_fail(&walk.err,
			 kti_error(KTI_ECORRUPT, "they claim %" PRIu64 " tracks", walk.tracks));
	add_cpus(&walk, all, &kti_kt_of(target)->last_panic->record);
	if (by != KTI_BY_CPU && !walk.err)
		add_tasks(&walk, kti_member(all, "root", &walk.err));
	kti_map_free(&walk.seen);
	return kti_error_wrap(walk.err, "the accounts");
}
