/* What the first lines of a ticket need: which machine, which kernel, and when. */
#include "inspect/command/crash/system.h"

#include "inspect/render/table.h"

#define NS_PER_SECOND 1000000000

struct kti_error *kti_read_dates(struct kti_call *call, struct kti_dates *dates)
{
	struct kti_target *target = call->target;
	void (*read)(struct kti_query *, struct kti_dates *) = KTI_OFFER(target, dates);

	return read ? KTI_ASK_QUIETLY(target, &call->arena, read, dates) : NULL;
}

static int64_t if_set(int64_t date)
{
	return date > 0 ? date : KTI_UNKNOWN;
}

/* The report's own time comes first, since a kernel can lie in its panic for hours before it is
 * dumped. */
int64_t kti_crashed_at(const struct kti_dates *dates, const struct kti_panic *cause)
{
	if (!cause)
		return KTI_UNKNOWN;

	int64_t wall_ns = kti_wall_time(&dates->log, cause->time_ns);

	return wall_ns >= 0 ? wall_ns / NS_PER_SECOND : if_set(dates->dumped_at);
}

static int64_t count_online(struct kti_call *call)
{
	struct kti_target *target = call->target;
	kti_threads running = { 0 };
	int64_t count = 0;

	if (!target->core || target->cpus <= 0)
		return KTI_UNKNOWN;

	struct kti_error *err = KTI_ASK(target, &call->arena, target->ops->running, &running);

	KTI_EACH(thread, &running)
		count += !thread->is_offline;
	count = err || !count ? KTI_UNKNOWN : count;
	kti_report_damage(call->report, err);
	return count;
}

static void put_machine(struct kti_call *call, struct kti_value *row)
{
	struct kti_target *target = call->target;
	struct kti_system system = { 0 };

	KTI_EACH_SUBJECT(subject, target, system)
		kti_report_damage(call->report,
				  KTI_ASK(target, &call->arena, (*subject)->system, &system));
	kti_put_text(row, "hostname", target->hostname);
	kti_put_text(row, "kernel", target->kernel);
	kti_put_text(row, "release", target->release);
	kti_put_text(row, "version", system.version);
	kti_put_text(row, "arch", target->program.arch ? target->program.arch->name : NULL);
	kti_put_text(row, "cmdline", system.cmdline);
	kti_put_text(row, "hardware", system.hardware);
	kti_put_text(row, "firmware", system.firmware);
	kti_put_text(row, "hypervisor", system.hypervisor);
	kti_put_text(row, "cpu_model", system.cpu_model);
	kti_put_known(row, "cpus", target->cpus);
	kti_put_known(row, "cpus_online", count_online(call));
}

static void put_state(struct kti_call *call, struct kti_value *row)
{
	struct kti_target *target = call->target;
	kti_lines lines = { 0 };
	const struct kti_evidence evidence = { &(kti_threads){ 0 }, &lines };
	struct kti_vitals vitals = { .uptime_ns = KTI_UNKNOWN, .memory_total = KTI_UNKNOWN };

	if (target->ops->log)
		kti_error_free(KTI_ASK_QUIETLY(target, &call->arena, target->ops->log, &lines));
	KTI_EACH_SUBJECT(subject, target, vitals)
		kti_report_damage(call->report, KTI_ASK(target, &call->arena, (*subject)->vitals,
							&evidence, &vitals));
	kti_put_known(row, "memory_total", vitals.memory_total);
	kti_put_text(row, "taint", vitals.taint);
	kti_put_known(row, "uptime_ns", vitals.uptime_ns);
}

static void put_crash(struct kti_call *call, struct kti_value *row)
{
	struct kti_dates dates = { 0 };
	kti_panics panics = { 0 };

	kti_report_damage(call->report, kti_read_dates(call, &dates));
	kti_report_damage(call->report,
			  KTI_ASK(call->target, &call->arena, call->target->ops->panics, &panics));

	const struct kti_panic *cause = kti_panic_cause(&panics);

	kti_put_known(row, "booted_at", if_set(dates.booted_at));
	kti_put_known(row, "crashed_at", kti_crashed_at(&dates, cause));
	kti_put_text(row, "panic", cause ? cause->message : NULL);
}

static struct kti_error *run(struct kti_call *call)
{
	struct kti_value *row = kti_row(&call->arena);

	kti_program_load(&call->target->program);
	put_machine(call, row);
	put_state(call, row);
	put_crash(call, row);
	return kti_emit(call, row);
}

/* Most targets know only some of the keys, so the text has only those. */
static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	struct kti_table table = { .screen = screen, .is_vertical = true };
	KTI_VECTOR(struct kti_column) columns = { 0 };
	struct kti_value known = *row;

	(void)is_first;
	for (const struct kti_column *column = row->columns; column->key; column++) {
		const struct kti_value *cell = kti_get(row, column->key);

		if (cell->kind && (cell->kind != KTI_TEXT || *cell->text))
			*KTI_PUSH(row->arena, &columns) = *column;
	}
	*KTI_PUSH(row->arena, &columns) = (struct kti_column){ 0 };
	known.columns = columns.items;
	kti_table_add(&table, &known);
	kti_table_end(&table);
}

const struct kti_command kti_system_command = {
	.name = "system",
	.alias = "sys",
	.summary = "which machine and kernel this is, and when it booted and crashed",
	.details =
		"Dates are in UTC, by the machine's own clock. The text leaves out what is not known.\n",
	.group = KTI_GROUP_SYSTEM,
	.columns = KTI_COLUMNS(
		{ "hostname", KTI_AS_TEXT }, { "kernel", KTI_AS_TEXT }, { "release", KTI_AS_TEXT },
		{ "version", KTI_AS_TEXT, .help = "as from uname -v" }, { "arch", KTI_AS_TEXT },
		{ "cmdline", KTI_AS_TEXT, .help = "the boot line" },
		{ "hardware", KTI_AS_TEXT, .help = "from DMI or the device tree" },
		{ "firmware", KTI_AS_TEXT },
		{ "hypervisor", KTI_AS_TEXT, .help = "\"none\" on bare metal" },
		{ "cpu_model", KTI_AS_TEXT }, { "cpus", KTI_AS_NUMBER, .help = "that are present" },
		{ "cpus_online", KTI_AS_NUMBER, .help = "before the crash stopped them" },
		{ "memory_total", KTI_AS_BYTES, .title = "MEMORY" }, { "taint", KTI_AS_TEXT },
		{ "uptime_ns", KTI_AS_DURATION }, { "booted_at", KTI_AS_DATE, .title = "BOOTED" },
		{ "crashed_at", KTI_AS_DATE, .title = "CRASHED" },
		{ "panic", KTI_AS_TEXT, .help = "the message of the report that began the crash" }),
	.needs = KTI_NEEDS_KERNEL,
	.run = run,
	.show = show,
};
