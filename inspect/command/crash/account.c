#include <stdlib.h>
#include <string.h>

#include "inspect/command/command.h"

#define ID_WIDTH 7
#define METRIC_WIDTH 14

static const struct {
	const char *key, *title;
	bool is_time;
} metrics[KT_METRICS] = {
	[KT_USER_NS] = { "user_ns", "USER s", true },
	[KT_SYSTEM_NS] = { "system_ns", "SYSTEM s", true },
	[KT_IDLE_NS] = { "idle_ns", "IDLE s", true },
	[KT_INSTRUCTIONS] = { "instructions", "INSTRUCTIONS", false },
	[KT_CYCLES] = { "cycles", "CYCLES", false },
	[KT_ENERGY_NJ] = { "energy_nj", "ENERGY nJ", false },
};

static void put_amounts(struct kti_value *row, const struct kti_amounts *amounts)
{
	for (size_t i = 0; i < KT_METRICS; i++)
		kti_put(row, metrics[i].key, amounts->known >> i & 1 ? KTI_UNSIGNED : KTI_NULL,
			amounts->of[i]);
}

static struct kti_error *emit(struct kti_call *call, const char *by, const struct kti_usage *usage)
{
	struct kti_value *row = kti_row(&call->arena);

	kti_put_text(row, "by", by);
	kti_put_known(row, "tid", usage->tid);
	kti_put_known(row, "pid", usage->pid);
	kti_put_text(row, "name", usage->name);
	kti_put_text(row, "thread", usage->thread);
	kti_put_known(row, "cpu", usage->cpu);
	kti_put_known(row, "kind", usage->kind);
	put_amounts(row, &usage->total);
	kti_put(row, "uncharged_ns", KTI_UNSIGNED, usage->uncharged_ns);
	kti_put(row, "mid_update", KTI_TRUTH, usage->mid_update);
	if (usage->is_offline)
		kti_put(row, "offline", KTI_TRUTH, true);

	struct kti_value *tracks = kti_put(row, "tracks", KTI_LIST, 0);

	KTI_EACH(track, &usage->tracks) {
		struct kti_value *out = kti_put(tracks, NULL, KTI_RECORD, 0);

		kti_put(out, usage->tracks_are_cpus ? "cpu" : "kind", KTI_UNSIGNED,
			tracks->count - 1);
		put_amounts(out, track);
	}
	return kti_emit(call, row);
}

/* The busiest threads and tasks come first. CPUs and kinds keep their order. */
static int by_busy_time(const void *left, const void *right)
{
	const struct kti_usage *a = left, *b = right;
	uint64_t busy_a = a->total.of[KT_USER_NS] + a->total.of[KT_SYSTEM_NS];
	uint64_t busy_b = b->total.of[KT_USER_NS] + b->total.of[KT_SYSTEM_NS];

	if (a->cpu != b->cpu || a->kind != b->kind)
		return a->cpu != b->cpu ? KTI_COMPARE(a->cpu, b->cpu)
					: KTI_COMPARE(a->kind, b->kind);
	if (busy_a != busy_b)
		return KTI_COMPARE(busy_b, busy_a);
	return a->pid != b->pid ? KTI_COMPARE(a->pid, b->pid) : KTI_COMPARE(a->tid, b->tid);
}

static kti_usages merge_kinds(kti_usages cpus, struct kti_arena *arena)
{
	kti_usages kinds = { 0 };

	KTI_EACH(cpu, &cpus) {
		/* As in /proc/stat, an offline CPU adds no idle time. */
		cpu->total.known |= (unsigned)cpu->is_offline << KT_IDLE_NS;
		cpu->is_offline = false;
		cpu->cpu = KTI_UNKNOWN;
	}
	KTI_SORT(&cpus, by_busy_time);
	KTI_EACH(cpu, &cpus) {
		if (kinds.count && KTI_LAST(&kinds)->kind == cpu->kind) {
			kti_amounts_add(&KTI_LAST(&kinds)->total, &cpu->total);
			KTI_LAST(&kinds)->uncharged_ns += cpu->uncharged_ns;
			KTI_LAST(&kinds)->mid_update |= cpu->mid_update;
		} else {
			*KTI_PUSH(arena, &kinds) = *cpu;
		}
	}
	return kinds;
}

static struct kti_error *check(const struct kti_call *call)
{
	return KTI_OFFER(call->target, usage) ? NULL : kti_unsupported(call);
}

static struct kti_error *run(struct kti_call *call)
{
	static const char *const choices[] = {
		[KTI_BY_THREAD] = "thread", [KTI_BY_TASK] = "task", [KTI_BY_CPU] = "cpu", "kind"
	};
	size_t choice = kti_option_number(&call->args, "by", KTI_BY_THREAD);
	kti_usages usages = { 0 };
	struct kti_error *err = KTI_ASK(call->target, &call->arena, KTI_OFFER(call->target, usage),
					KTI_MIN(choice, KTI_BY_CPU), &usages);

	if (choice > KTI_BY_CPU && err)
		return err; /* A sum over only some CPUs would pass for the kind's. */
	if (choice > KTI_BY_CPU)
		usages = merge_kinds(usages, &call->arena);
	KTI_SORT(&usages, by_busy_time);
	KTI_EACH(usage, &usages)
		kti_fail(&err, emit(call, choices[choice], usage));
	return err;
}

static void show_titles(struct kti_screen *screen, const char *title, bool has_names)
{
	kti_print(screen, KTI_HEADING, "%-*s", ID_WIDTH, title);
	for (size_t i = 0; i < KT_METRICS; i++)
		kti_print(screen, KTI_HEADING, "%*s", METRIC_WIDTH - 2 * metrics[i].is_time,
			  metrics[i].title);
	kti_print(screen, KTI_HEADING, "%s", has_names ? "  NAME" : "");
	kti_newline(screen);
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	const char *by = kti_get_text(row, "by", "");
	const char *id = !strcmp(by, "thread") ? "tid" : !strcmp(by, "task") ? "pid" : by;

	if (is_first)
		show_titles(screen,
			    *id == 't'   ? "TID"
			    : *id == 'p' ? "PID"
			    : *id == 'c' ? "CPU"
					 : "KIND",
			    id != by);
	kti_print_scalar(screen, KTI_PLAIN, kti_get(row, id));
	kti_tab(screen, ID_WIDTH);
	for (size_t i = 0; i < KT_METRICS; i++) {
		const struct kti_value *value = kti_get(row, metrics[i].key);

		if (!value->kind)
			kti_print(screen, KTI_FAINT, "%*s", METRIC_WIDTH - 2 * metrics[i].is_time,
				  "n/a");
		else if (metrics[i].is_time)
			kti_print(screen, KTI_PLAIN, " %4" PRIu64 ".%06" PRIu64,
				  value->number / 1000000000, value->number % 1000000000 / 1000);
		else
			kti_print(screen, KTI_PLAIN, " %*" PRIu64, METRIC_WIDTH - 1, value->number);
	}
	if (kti_get(row, "name")->text)
		kti_print(screen, KTI_PLAIN, "  %s", kti_get(row, "name")->text);
	if (kti_get(row, "offline")->number)
		kti_print(screen, KTI_PLAIN, "  (offline)");
	if (kti_get(row, "mid_update")->number)
		kti_print(screen, KTI_ALARM, "  (caught mid-update)");
	kti_newline(screen);
}

const struct kti_command kti_account_command = {
	.name = "account",
	.summary = "where the CPUs' time went",
	.details =
		"A task includes its threads that have ended, so the tasks add up to the CPUs.\n"
		"Times run up to the panic, and counters up to each CPU's last switch or crossing.\n"
		"A counter that the kernel does not measure is n/a.\n",
	.group = KTI_GROUP_THREADS,
	.options = KTI_OPTIONS({ "by", KTI_TAKES_ONE_OF("thread|task|cpu|kind"),
				 .help = "what each row is; by default a thread" }),
	.columns = KTI_COLUMNS({ "by", KTI_AS_TEXT }, { "tid", KTI_AS_NUMBER },
			       { "pid", KTI_AS_NUMBER }, { "name", KTI_AS_TEXT },
			       { "thread", KTI_AS_TEXT }, { "cpu", KTI_AS_NUMBER },
			       { "kind", KTI_AS_NUMBER }, { "user_ns", KTI_AS_DURATION },
			       { "system_ns", KTI_AS_DURATION }, { "idle_ns", KTI_AS_DURATION },
			       { "instructions", KTI_AS_NUMBER }, { "cycles", KTI_AS_NUMBER },
			       { "energy_nj", KTI_AS_NUMBER }, { "uncharged_ns", KTI_AS_DURATION },
			       { "mid_update", KTI_AS_BOOLEAN }, { "offline", KTI_AS_BOOLEAN },
			       { "tracks", KTI_AS_LIST }),
	.check = check,
	.needs = KTI_NEEDS_KERNEL,
	.run = run,
	.show = show,
};
