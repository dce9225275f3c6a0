/* What each cgroup uses, and what it may use. */
#include "inspect/model/view.h"
#include "inspect/os/linux/cgroup/cgroups.h"
#include "inspect/os/linux/lib/wiped.h"

#define MAX_CONTROLLERS 32
#define IS_FREEZING 6 /* CGROUP_FREEZING: by its own wish, or by its parent's */

/* A controller's state for a cgroup, such as a struct mem_cgroup. */
struct controller {
	const char *subsystem, *tag;
	bool exists; /* in this kernel */
	uint64_t id;
};

struct survey {
	struct controller memory, cpu, pids, freezer;
	bool counts_swap;
	/* A dying cgroup has let go of its memory's state, so this maps it to that. */
	struct kti_map dying_memory;
};

static struct controller controller(struct kti_query *q, const char *subsystem, const char *tag)
{
	struct controller found = { subsystem, tag, kti_program_symbol(q->program, subsystem), 0 };

	if (found.exists)
		found.id = kti_read(q, kti_global(q, subsystem, "struct cgroup_subsys"), "id");
	if (found.id >= MAX_CONTROLLERS)
		kti_raise(q, KTI_ECORRUPT, "%s is corrupt", subsystem);
	return found;
}

static struct kti_object state_around(struct kti_query *q, const char *tag, uint64_t css)
{
	return css ? kti_struct_at(q, tag,
				   css - kti_member(q, kti_struct_at(q, tag, 0), "css").address)
		   : kti_object_at(q->program, &kti_void, 0);
}

/* Its address is 0 if the controller is not enabled for the cgroup. */
static struct kti_object state_of(struct kti_query *q, struct kti_object cgroup,
				  const struct controller *controller)
{
	if (!controller->exists)
		return kti_object_at(q->program, &kti_void, 0);

	struct kti_object css =
		kti_follow(q, kti_element(q, kti_member(q, cgroup, "subsys"), controller->id), "");

	if (css.address && kti_read(q, css, "cgroup") != cgroup.address)
		kti_raise(q, KTI_ECORRUPT, "the %s at 0x%" PRIx64 " is not its cgroup's",
			  controller->tag, css.address);
	return state_around(q, controller->tag, css.address);
}

/* The root can be given no limit, so its limits are what stands for none. */
static struct kti_object root_state(struct kti_query *q, struct kti_object cgroup,
				    const struct controller *controller)
{
	struct kti_object state = state_of(q, kti_member(q, cgroup, "root.cgrp"), controller);

	if (!state.address)
		kti_raise(q, KTI_ECORRUPT, "the root has no %s", controller->tag);
	return state;
}

static int64_t limit_of(struct kti_query *q, struct kti_object state, struct kti_object root,
			const char *path)
{
	uint64_t limit = kti_read(q, state, path);

	return limit >= kti_linux_read_intact(q, root, path) ? KTI_UNKNOWN : (int64_t)limit;
}

static int64_t bytes_of(struct kti_query *q, int64_t pages)
{
	int64_t bytes = KTI_UNKNOWN;

	if (pages != KTI_UNKNOWN &&
	    (pages < 0 ||
	     __builtin_mul_overflow(pages, kti_linux_of(q->program)->page_size, &bytes)))
		kti_raise(q, KTI_ECORRUPT, "a cgroup's count of pages is corrupt");
	return bytes;
}

static int64_t read_bytes(struct kti_query *q, struct kti_object memory, const char *path)
{
	return bytes_of(q, (int64_t)kti_linux_read_intact(q, memory, path));
}

/* Version 1 counts memory and swap together. */
static int64_t swap_of(struct kti_query *q, struct kti_object memory, bool is_unified)
{
	if (is_unified)
		return read_bytes(q, memory, "swap.usage.counter");

	int64_t both = read_bytes(q, memory, "memsw.usage.counter");
	int64_t resident = read_bytes(q, memory, "memory.usage.counter");

	return both > resident ? both - resident : 0;
}

static uint64_t count_kills(struct kti_query *q, struct kti_object memory)
{
	return kti_read(q,
			kti_element(q, kti_member(q, memory, "memory_events"),
				    kti_constant(q, "MEMCG_OOM_KILL")),
			"counter");
}

static void put_memory(struct kti_query *q, struct kti_rows *out, const struct survey *survey,
		       struct kti_object cgroup, bool is_unified)
{
	const uint64_t *dying = kti_map_get(&survey->dying_memory, NULL, cgroup.address);
	struct kti_object memory = dying ? state_around(q, survey->memory.tag, *dying)
					 : state_of(q, cgroup, &survey->memory);

	if (!memory.address && !q->error)
		return;

	struct kti_object root = root_state(q, cgroup, &survey->memory);

	if (!q->error && memory.address == root.address) {
		if (is_unified)
			return;
		kti_cell_unknown(out, "memory", "the kernel charges no memory to the root cgroup");
		KTI_CELL(out, "oom_kills", count_kills(q, memory));
		return;
	}
	KTI_CELL(out, "memory", read_bytes(q, memory, "memory.usage.counter"));
	KTI_CELL(out, "memory_peak", read_bytes(q, memory, "memory.watermark"));
	KTI_CELL(out, "memory_max", bytes_of(q, limit_of(q, memory, root, "memory.max")));
	KTI_CELL(out, "memory_high", bytes_of(q, limit_of(q, memory, root, "memory.high|high")));
	KTI_CELL(out, "oom_kills", count_kills(q, memory));
	if (survey->counts_swap)
		KTI_CELL(out, "swap", swap_of(q, memory, is_unified));
}

static void put_cpu(struct kti_query *q, struct kti_rows *out, struct kti_object group)
{
	if (!q->error && (!group.address || !kti_has(group, "cfs_bandwidth.quota")))
		return;

	int64_t quota = (int64_t)kti_read(q, group, "cfs_bandwidth.quota");
	uint64_t period = kti_read(q, group, "cfs_bandwidth.period");

	if (!period)
		kti_raise(q, KTI_ECORRUPT, "a cgroup's period of CPU time is 0");
	if (quota >= 0)
		KTI_CELL(out, "cpu_max", (double)quota / (double)period);
	KTI_CELL(out, "throttled_ns", kti_read(q, group, "cfs_bandwidth.throttled_time"));
}

static int64_t task_limit(struct kti_query *q, struct kti_object cgroup,
			  const struct controller *pids)
{
	struct kti_object state = state_of(q, cgroup, pids);

	return state.address
		       ? limit_of(q, state, root_state(q, cgroup, pids), "limit.counter|limit")
		       : KTI_UNKNOWN;
}

static bool is_frozen(struct kti_query *q, struct kti_object cgroup,
		      const struct controller *freezer)
{
	struct kti_object state = state_of(q, cgroup, freezer);

	return (state.address && kti_read(q, state, "state") & IS_FREEZING) ||
	       (kti_has(cgroup, "freezer.e_freeze") && kti_read(q, cgroup, "freezer.e_freeze"));
}

/* As in cgroup.procs, a process whose first thread has exited counts while others live. */
static uint64_t count_processes(struct kti_query *q, struct kti_object cgroup)
{
	uint64_t count = 0;

	KTI_FOR(q, task, kti_linux_cgroup_tasks(q, cgroup))
		count += (int64_t)kti_read(q, task, "exit_signal") >= 0 &&
			 kti_linux_read_intact(q, task, "signal.live.counter");
	return count;
}

/* As /proc/PID/cgroup names one of version 1: "cpu,cpuacct" or "name=systemd". */
static const char *hierarchy_name(struct kti_query *q, struct kti_arena *arena,
				  struct kti_object root)
{
	struct kti_object all = kti_global(q, "cgroup_subsys", "struct cgroup_subsys *[]");
	const char *names = "", *own = kti_read_text(q, root, "name");

	for (uint32_t mask = (uint32_t)kti_read(q, root, "subsys_mask"); mask; mask &= mask - 1)
		names = kti_arena_format(
			arena, "%s,%s", names,
			kti_read_text(q, kti_element(q, all, (unsigned)__builtin_ctz(mask)),
				      "legacy_name"));
	if (*own)
		names = kti_arena_format(arena, "%s,name=%s", names, own);
	return names + (*names == ',');
}

static void put_cgroup(struct kti_query *q, struct kti_rows *out, const struct survey *survey,
		       struct kti_object cgroup)
{
	struct kti_object root = kti_follow(q, cgroup, "root");
	bool is_unified = !kti_read(q, root, "hierarchy_id");

	KTI_CELL(out, "path", kti_linux_cgroup_path(q, &out->arena, cgroup));
	KTI_CELL(out, "address", cgroup.address);
	KTI_CELL(out, "hierarchy", is_unified ? "unified" : hierarchy_name(q, &out->arena, root));
	KTI_CELL(out, "processes", count_processes(q, cgroup));
	KTI_CELL(out, "dying", kti_read(q, cgroup, "nr_dying_descendants"));
	KTI_CELL(out, "frozen", is_frozen(q, cgroup, &survey->freezer));
	KTI_CELL(out, "pids_max", task_limit(q, cgroup, &survey->pids));
	put_memory(q, out, survey, cgroup, is_unified);
	kti_survive(q, "a cgroup's memory");
	put_cpu(q, out, state_of(q, cgroup, &survey->cpu));
	kti_end_row(out);
}

/* Older kernels can be told at boot not to count swap. */
static bool counts_swap(struct kti_query *q)
{
	if (kti_program_symbol(q->program, "cgroup_memory_noswap"))
		return !kti_read(q, kti_global(q, "cgroup_memory_noswap", "bool"), "");
	if (kti_program_symbol(q->program, "do_swap_account"))
		return kti_read(q, kti_global(q, "do_swap_account", "int"), "");
	return kti_program_symbol(q->program, "swap_files");
}

static void find_dying_memory(struct kti_query *q, struct survey *survey)
{
	struct kti_object root =
		kti_follow(q, kti_global(q, "root_mem_cgroup", "struct mem_cgroup *"), "");

	KTI_FOR(q, css, kti_linux_css_tree(q, kti_member(q, root, "css"))) {
		uint64_t *address = KTI_NEW(q->arena, uint64_t);

		*address = css.address;
		kti_map_add(&survey->dying_memory, NULL, kti_read(q, css, "cgroup"), address);
	}
	kti_survive(q, "the memory of dying cgroups");
}

static void list_cgroups(struct kti_query *q, struct kti_rows *out)
{
	bool wants_dying = kti_option_given(out->args, "dying");
	struct survey survey = { .memory = controller(q, "memory_cgrp_subsys", "mem_cgroup"),
				 .cpu = controller(q, "cpu_cgrp_subsys", "task_group"),
				 .pids = controller(q, "pids_cgrp_subsys", "pids_cgroup"),
				 .freezer = controller(q, "freezer_cgrp_subsys", "freezer"),
				 .counts_swap = counts_swap(q) };

	if (wants_dying && survey.memory.exists && !q->error)
		find_dying_memory(q, &survey);
	KTI_FOR(q, cgroup, kti_linux_cgroups(q))
		if (kti_linux_cgroup_is_dying(q, cgroup) == wants_dying && !q->error)
			put_cgroup(q, out, &survey, cgroup);
	kti_map_free(&survey.dying_memory);
}

static const struct kti_view cgroups = {
	.name = "cgroups",
	.group = KTI_GROUP_MEMORY,
	.summary = "cgroups with their use and limits, those with the most memory first",
	.details =
		"Memory includes that of the cgroups below. A limit of - is none, though one of a\n"
		"cgroup above may still hold. A DYING cgroup has been removed, and is not yet freed.\n",
	.options = KTI_OPTIONS({ "dying", KTI_FLAG, .help = "the dying cgroups instead" }),
	.columns = KTI_COLUMNS(
		{ "memory", KTI_AS_BYTES }, { "memory_peak", KTI_AS_BYTES, .title = "PEAK" },
		{ "memory_max", KTI_AS_BYTES, .title = "MAX" },
		{ "memory_high", KTI_AS_BYTES, .help = "above which it is slowed",
		  .json_only = true },
		{ "swap", KTI_AS_BYTES },
		{ "oom_kills", KTI_AS_NUMBER, .title = "KILLS",
		  .help = "as in memory.events, or memory.oom_control" },
		{ "processes", KTI_AS_NUMBER, .title = "PROCS", .help = "in the cgroup itself" },
		{ "pids_max", KTI_AS_NUMBER, .json_only = true },
		{ "cpu_max", KTI_AS_REAL, .title = "CPUS", .help = "its quota, in CPUs" },
		{ "throttled_ns", KTI_AS_DURATION, .help = "for which that quota held it back",
		  .json_only = true },
		{ "frozen", KTI_AS_BOOLEAN, .help = "or being frozen" },
		{ "dying", KTI_AS_NUMBER, .help = "how many cgroups below it are" },
		{ "hierarchy", KTI_AS_TEXT,
		  .help = "\"unified\", or the controllers of version 1" },
		{ "address", KTI_AS_ADDRESS, .help = "of its struct cgroup", .json_only = true },
		{ "path", KTI_AS_TEXT }),
	.order = "-memory",
	.if_empty = "there are no such cgroups",
	.rows = list_cgroups,
};

const struct kti_subject kti_linux_cgroup_usage_subject = { .views = KTI_VIEWS(&cgroups) };
