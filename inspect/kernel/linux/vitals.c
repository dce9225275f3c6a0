/* How the machine was doing, and what in the dump points at a cause. */
#include <string.h>

#include "inspect/kernel/linux/linux.h"

#define NS_PER_SECOND 1000000000
#define LOAD_BITS 11
#define DEFAULT_HUNG_SECONDS 120
/* What the kernel outlived by longer than this is history, and no suspect. */
#define RECENT_NS ((int64_t)3600 * NS_PER_SECOND)

const char *kti_linux_taint(struct kti_program *program, uint64_t mask, struct kti_arena *arena,
			    struct kti_error **err)
{
	char *letters = kti_arena_alloc(arena, 65, 1);
	struct kti_object flag = kti_struct_at(program, "taint_flag", 0, err);
	uint64_t table = kti_linux_address(program, "taint_flags", err);

	for (size_t len = 0; mask; mask &= mask - 1) {
		flag.address = table + (uint64_t)__builtin_ctzll(mask) * kti_sizeof(flag, err);
		if (!(letters[len++] = (char)kti_read(flag, "c_true", err)))
			kti_fail(
				err,
				kti_error(
					KTI_ECORRUPT,
					"the dump is damaged: taint_flags has no letter for bit %d",
					__builtin_ctzll(mask)));
	}
	return *err ? NULL : letters;
}

/* As /proc/uptime, it includes time asleep. */
static struct kti_error *read_uptime(struct kti_program *program, struct kti_vitals *vitals)
{
	struct kti_error *err = NULL;

	kti_program_prefer(program, "hrtimer_interrupt");

	struct kti_object bases =
		kti_per_cpu(kti_variable(program, "hrtimer_bases", &err), 0, &err);
	struct kti_object base =
		kti_element(kti_member(bases, "clock_base", &err),
			    kti_constant(program, "HRTIMER_BASE_BOOTTIME", &err), &err);
	uint64_t uptime = kti_linux_now(program, &err) + kti_read(base, "offset", &err);

	vitals->uptime_ns = err ? KTI_UNKNOWN : (int64_t)uptime;
	return err;
}

static struct kti_error *read_load(struct kti_program *program, struct kti_vitals *vitals)
{
	struct kti_error *err = NULL;
	uint64_t averages = kti_linux_address(program, "avenrun", &err);

	for (size_t i = 0; i < KTI_COUNT(vitals->load); i++) {
		uint64_t fixed = kti_read_at(program, averages + 8 * i, 8, &err);

		vitals->load[i] =
			err ? KTI_UNKNOWN
			    : (int64_t)((fixed + (1 << LOAD_BITS) / 200) * 100 >> LOAD_BITS);
	}
	return err;
}

static struct kti_error *read_memory(struct kti_program *program, struct kti_vitals *vitals)
{
	const struct kti_linux *kernel = kti_linux_of(program);
	struct kti_error *err = NULL;
	uint64_t total =
		kti_linux_read(program,
			       kti_program_symbol(program, "_totalram_pages") ? "_totalram_pages"
									      : "totalram_pages",
			       8, &err);
	uint64_t counter = kti_linux_address(program, "vm_zone_stat", &err) +
			   8 * kti_vmcoreinfo_layout(kernel->info, "NUMBER", "NR_FREE_PAGES", &err);
	int64_t unused = (int64_t)kti_read_at(program, counter, 8, &err);

	KTI_TRY(err);
	if (!total)
		return kti_error(KTI_ECORRUPT, "the dump is damaged: it counts no pages of RAM");
	if (!unused)
		kti_linux_check_page(program, counter, "vm_zone_stat", &err);
	KTI_TRY(err);
	vitals->memory_total = (int64_t)(total * kernel->page_size);
	vitals->memory_free = (int64_t)((uint64_t)KTI_MAX(unused, 0) * kernel->page_size);
	return NULL;
}

static void add_logged(const kti_lines *lines, const char *kind, const char *const *signs,
		       struct kti_arena *arena, struct kti_vitals *vitals)
{
	const struct kti_line *last = NULL;
	size_t count = 0;

	KTI_EACH(line, lines) {
		const char *const *sign = signs;

		while (*sign && !strstr(line->text, *sign))
			sign++;
		if (*sign && !line->from_user && !strstr(line->text, "---[ end") &&
		    KTI_LAST(lines)->time_ns - line->time_ns < RECENT_NS) {
			last = line;
			count++;
		}
	}
	if (last)
		*KTI_PUSH(arena, &vitals->hints) =
			(struct kti_hint){ kind, last->text, last->time_ns, count };
}

/* A lower bound, since the clock of the task's CPU stands still while that is idle. */
static uint64_t seconds_off_cpu(struct kti_program *program, const struct kti_thread *thread,
				struct kti_error **err)
{
	struct kti_object task = kti_struct_at(program, "task_struct", thread->address, err);
	struct kti_object queue = kti_per_cpu(kti_variable(program, "runqueues", err),
					      (unsigned)KTI_MAX(thread->cpu, 0), err);
	uint64_t ran = kti_read(task, "se.exec_start", err),
		 now = kti_read(queue, "clock_task", err);

	return ran && now > ran && !*err ? (now - ran) / NS_PER_SECOND : 0;
}

static struct kti_error *add_blocked(struct kti_program *program, const kti_threads *threads,
				     struct kti_arena *arena, struct kti_vitals *vitals)
{
	const struct kti_symbol *setting =
		kti_program_symbol(program, "sysctl_hung_task_timeout_secs");
	struct kti_error *err = NULL;
	uint64_t limit = setting ? kti_read_at(program, setting->address, 8, &err) : 0, longest = 0;
	const struct kti_thread *worst = NULL;
	size_t count = 0;

	KTI_EACH(thread, threads) {
		uint64_t seconds = *thread->state == 'D' && !thread->on_cpu
					   ? seconds_off_cpu(program, thread, &err)
					   : 0;

		if (seconds < (limit ? limit : DEFAULT_HUNG_SECONDS))
			continue;
		count++;
		worst = seconds > longest ? thread : worst;
		longest = KTI_MAX(longest, seconds);
	}
	if (worst)
		*KTI_PUSH(arena, &vitals->hints) = (struct kti_hint){
			"blocked",
			kti_arena_format(arena,
					 "thread %" PRId64
					 " \"%s\" has been blocked for at least %" PRIu64 " s",
					 worst->tid, worst->name, longest),
			KTI_UNKNOWN, count
		};
	return err;
}

static bool has_logged(const kti_lines *lines, const char *text)
{
	KTI_EACH(line, lines)
		if (!line->from_user && strstr(line->text, text))
			return true;
	return false;
}

static struct kti_error *read_taint(struct kti_program *program, const kti_lines *lines,
				    struct kti_arena *arena, struct kti_vitals *vitals)
{
	struct kti_error *err = NULL;
	uint64_t mask = kti_linux_read(program, "tainted_mask", 8, &err);

	/* A taint is never cleared. */
	if (!mask && (has_logged(lines, " Tainted: G") || has_logged(lines, " Tainted: P") ||
		      has_logged(lines, " taints kernel")))
		kti_fail(
			&err,
			kti_error(
				KTI_ECORRUPT,
				"the dump is damaged: tainted_mask is 0, and its log has a taint"));
	vitals->taint = kti_linux_taint(program, mask, arena, &err);
	return err;
}

struct kti_error *kti_linux_vitals(struct kti_target *target, const kti_threads *threads,
				   const kti_lines *lines, struct kti_arena *arena,
				   struct kti_vitals *vitals)
{
	struct kti_program *program = &target->program;
	struct kti_error *err = kti_linux_prepare(program, "panic");

	add_logged(lines, "out_of_memory",
		   (const char *[]){
			   "ut of memory: Kill", "ut of memory (oom_kill_allocating_task): Kill",
			   "Out of memory and no killable", "panic_on_oom is enabled", NULL },
		   arena, vitals);
	add_logged(lines, "lockup",
		   (const char *[]){ "soft lockup - CPU", "hard LOCKUP on cpu",
				     "self-detected stall on CPU", "detected stalls on CPUs",
				     "workqueue lockup", NULL },
		   arena, vitals);

	size_t before = vitals->hints.count;

	if (!err) {
		kti_fail(&err,
			 kti_error_wrap(read_taint(program, lines, arena, vitals), "the taint"));
		kti_fail(&err, kti_error_wrap(read_uptime(program, vitals), "the uptime"));
		kti_fail(&err, kti_error_wrap(read_load(program, vitals), "the load"));
		kti_fail(&err,
			 kti_error_wrap(read_memory(program, vitals), "the amount of memory"));
		kti_fail(&err, add_blocked(program, threads, arena, vitals));
	}
	/* The tasks themselves say better whether one that the log once named is still blocked. */
	if (vitals->hints.count == before &&
	    (!threads->count || has_logged(lines, "not syncing: hung_task")))
		add_logged(lines, "blocked", (const char *[]){ " blocked for more than ", NULL },
			   arena, vitals);
	return err;
}
