/* The first questions, answered in 24 lines. */
#include <stdlib.h>
#include <string.h>

#include "inspect/command/crash/fields.h"
#include "inspect/command/crash/system.h"
#include "inspect/command/crash/vitals.h"
#include "inspect/command/why/inquest.h"
#include "inspect/command/why/why.h"
#include "inspect/command/why/words.h"
#include "inspect/render/table.h"

#define MOST_THREADS 15000 /* that are examined, which takes about half a second */
#define INDENT 9
#define FRAME_LINES 7 /* less those that evidence and further findings take */
#define FINDING_LINES 4
#define EVIDENCE_LINES 2
#define CPU_FRAMES 4
#define CPU_LINES 3
#define EARLIER_LINES 3
#define LOG_LINES 5
#define LEAST_REPORT 3 /* lines, if the log has the panic at all */
#define LAST_LINES 7   /* for the CPUs, the earlier reports and the log together */

/* Report a part's failure as damage: the summary still shows the other parts. */
static void survive(struct kti_call *call, struct kti_error *err)
{
	kti_report_damage(call->report, err);
}

static void put_earlier(struct kti_value *list, const kti_panics *panics,
			const struct kti_panic *cause)
{
	KTI_EACH(panic, panics) {
		if (panic == cause)
			return;
		if (panic->from_earlier_boot)
			continue;

		struct kti_value *out = kti_put(list, NULL, KTI_RECORD, 0);

		kti_put_text(out, "message", panic->message);
		kti_put_text(out, "kind", kti_kind_of_panic(panic));
		kti_put_known(out, "time_ns", panic->time_ns);
	}
}

static void put_crash(struct kti_call *call, struct kti_value *row, struct kti_inquest *inquest)
{
	const struct kti_panic *first = inquest->cause, *last = NULL;
	size_t count = 0;

	KTI_EACH(panic, &inquest->panics) {
		if (first && !panic->from_earlier_boot && panic >= first) {
			last = panic;
			count++;
		}
	}
	kti_put_text(row, "panic", first ? first->message : NULL);
	kti_put_known(row, "panics",
		      (!inquest->has_all_panics || call->target->is_snapshot) && !count
			      ? KTI_UNKNOWN
			      : (int64_t)count);

	struct kti_value *crash = kti_put(row, "first_panic", first ? KTI_RECORD : KTI_NULL, 0);

	if (first) {
		kti_put_panic(crash, call->target, first, kti_cause_instruction(inquest));
		kti_note_missing_image(call);
	}
	put_earlier(kti_put(row, "earlier", KTI_LIST, 0), &inquest->panics, first);
	kti_put(row, "reports", KTI_UNSIGNED, inquest->panics.count);
	kti_put_text(row, "last_panic", last ? last->message : NULL);
}

static void put_cpus(struct kti_call *call, struct kti_value *row)
{
	struct kti_value *list = kti_put(row, "running", KTI_LIST, 0);
	struct kti_target *target = call->target;
	kti_threads running = { 0 };

	if (target->kernel)
		survive(call, KTI_ASK(target, &call->arena, target->ops->running, &running));
	KTI_EACH(thread, &running) {
		struct kti_value *out = kti_put(list, NULL, KTI_RECORD, 0);
		struct kti_stack stack;

		survive(call, KTI_ASK(target, &call->arena, target->ops->stack, thread, &stack));
		stack = kti_stack_from(stack, stack.own_from);
		kti_put_thread(out, thread);
		kti_put_stack(out, &stack);
	}
}

/* The last few lines before `end` that say something of their own. */
static void put_lines(struct kti_value *row, const char *key, const kti_lines *lines, size_t end)
{
	struct kti_value *list = kti_put(row, key, KTI_LIST, 0);
	size_t start = end;

	for (size_t found = 0; start && found < LOG_LINES;)
		found += !kti_line_is_dump(lines->items[--start].text);
	for (; start < end; start++)
		if (!kti_line_is_dump(lines->items[start].text))
			kti_put_line(kti_put(list, NULL, KTI_RECORD, 0), &lines->items[start]);
}

/* Linux's log ends with the oops itself, and what came just before it says more. */
static void put_log(struct kti_value *row, const kti_lines *lines, const struct kti_panic *panic)
{
	size_t before = 0;

	while (panic && before < lines->count && lines->items[before].time_ns < panic->time_ns)
		before++;
	put_lines(row, "log_before", lines, before + LEAST_REPORT > lines->count ? 0 : before);
	put_lines(row, "log", lines, lines->count);
}

static void put_threads(struct kti_value *row, const struct kti_inquest *inquest)
{
	struct kti_target *target = inquest->target;

	kti_put_known(row, "threads",
		      inquest->has_all_threads  ? (int64_t)inquest->threads.count
		      : inquest->unread_threads ? (int64_t)inquest->unread_threads
						: KTI_UNKNOWN);

	struct kti_value *deadlock =
		kti_put(row, "deadlock", target->has_waits ? KTI_LIST : KTI_NULL, 0);

	KTI_EACH(wait, &inquest->waits)
		if (wait->is_deadlocked)
			kti_put_wait(kti_put(deadlock, NULL, KTI_RECORD, 0), &target->program,
				     wait);
	if (!deadlock->count && !inquest->has_all_waits)
		deadlock->kind = KTI_NULL;
}

static void put_findings(struct kti_value *row, const kti_diagnoses *findings)
{
	struct kti_value *list = kti_put(row, "findings", KTI_LIST, 0);

	KTI_EACH(finding, findings)
		kti_put_diagnosis(kti_put(list, NULL, KTI_RECORD, 0), *finding);
}

/* Only damage is reported here. `system` gives any other reason for a date that is not known. */
static void put_host(struct kti_call *call, struct kti_value *row, const struct kti_panic *cause)
{
	struct kti_dates dates = { 0 };
	struct kti_error *err = cause ? kti_read_dates(call, &dates) : NULL;

	if (kti_error_is(err, KTI_ETRUNCATED) || kti_error_is(err, KTI_ECORRUPT))
		kti_report_damage(call->report, kti_error_wrap(err, "the date"));
	else
		kti_error_free(err);
	kti_put_text(row, "hostname", call->target->hostname);
	kti_put_known(row, "crashed_at", kti_crashed_at(&dates, cause));
}

static struct kti_error *run(struct kti_call *call)
{
	const struct kti_target *target = call->target;
	const struct kti_program *program = &target->program;
	struct kti_value *row = kti_row(&call->arena);
	struct kti_inquest inquest;

	kti_program_need_dwarf(&call->target->program);
	kti_hold_inquest(call, MOST_THREADS, &inquest);
	if (inquest.unread_threads)
		kti_report_note(
			call->report,
			"%" PRIu64
			" threads are too many to examine here; `why` does, and finds any deadlock",
			inquest.unread_threads);
	kti_put_text(row, "kernel", target->kernel);
	kti_put_text(row, "release", target->release);
	kti_put_text(row, "arch", program->arch ? program->arch->name : NULL);
	kti_put_known(row, "cpus", target->cpus);
	put_threads(row, &inquest);
	kti_put_text(row, "format", target->format);
	kti_put_text(row, "build_id", target->build_id);
	kti_put_text(row, "image", program->kernel.image ? program->kernel.image->path : NULL);
	kti_put(row, "load_offset", program->kernel.image ? KTI_ADDRESS : KTI_NULL,
		program->kernel.bias);
	put_crash(call, row, &inquest);
	put_log(row, &inquest.lines, inquest.cause);
	kti_put_vitals(row, &inquest.vitals);
	put_cpus(call, row);
	put_host(call, row, inquest.cause);
	put_findings(row, &inquest.findings);
	if (target->damage)
		survive(call, kti_error(KTI_ECORRUPT, "%s", target->damage));
	return kti_emit(call, row);
}

/* Start a line, which is clipped to the screen. */
static void label(struct kti_screen *screen, const char *text)
{
	screen->clipping = true;
	if (*text)
		kti_print(screen, KTI_HEADING, "%s", text);
	kti_tab(screen, INDENT);
}

static void show_count(struct kti_screen *screen, const struct kti_value *count, const char *noun)
{
	if (count->kind)
		kti_print(screen, KTI_PLAIN, ", %" PRIu64 " %s%s", count->number, noun,
			  count->number == 1 ? "" : "s");
}

static size_t count_offline(const struct kti_value *row)
{
	size_t count = 0;

	for (const struct kti_value *cpu = kti_get(row, "running")->first; cpu; cpu = cpu->next)
		count += kti_get(cpu, "offline")->number;
	return count;
}

static void show_kernel(struct kti_screen *screen, const struct kti_value *row)
{
	static const char *const titles[][2] = {
		{ "linux", "Linux " },   { "xnu", "Darwin " },      { "freebsd", "FreeBSD " },
		{ "netbsd", "NetBSD " }, { "openbsd", "OpenBSD " }, { "dragonfly", "DragonFly " },
		{ "xen", "Xen " },       { "illumos", "illumos " }, { "esp-idf", "ESP-IDF " },
		{ "zephyr", "Zephyr " },
	};
	const char *title = "", *release = kti_get_text(row, "release", "(release not known)");
	bool is_xnu = !strcmp(kti_get_text(row, "kernel", ""), "xnu");
	bool is_process = !strcmp(kti_get_text(row, "kernel", ""), "process");

	for (size_t i = 0; i < KTI_COUNT(titles); i++)
		if (!strcmp(kti_get_text(row, "kernel", ""), titles[i][0]))
			title = titles[i][1];
	label(screen, is_process ? "Process" : "Kernel");
	/* XNU's own words go on to say when and where it was built, which would fill the line. */
	kti_print(screen, KTI_PLAIN, "%s%.*s, %s", strstr(release, title) ? "" : title,
		  (int)strcspn(release, is_xnu ? ":" : ""), release,
		  kti_get_text(row, "arch", "architecture not known"));
	show_count(screen, kti_get(row, "cpus"), "CPU");
	if (count_offline(row))
		kti_print(screen, KTI_PLAIN, " (%zu offline)", count_offline(row));
	show_count(screen, kti_get(row, "threads"), "thread");
	kti_newline(screen);
	label(screen, "Source");
	kti_print(screen, KTI_PLAIN, "%s, with ", kti_get_text(row, "format", ""));
	kti_print(screen, KTI_PATH, "%s",
		  kti_get_text(row, "image", is_process ? "no program file" : "no kernel image"));
	kti_newline(screen);
	if (!kti_get(row, "uptime_ns")->kind && !kti_get(row, "taint")->kind)
		return;
	label(screen, "State");
	kti_show_state(screen, row);
	kti_newline(screen);
}

static void show_host(struct kti_screen *screen, const struct kti_value *row)
{
	const struct kti_value *date = kti_get(row, "crashed_at");
	const char *name = kti_get(row, "hostname")->text;

	if (!name && !date->kind)
		return;
	label(screen, name ? "Host" : "Crashed");
	if (name)
		kti_print(screen, KTI_PLAIN, "%s%s", name, date->kind ? ", crashed " : "");
	if (date->kind)
		kti_print(screen, KTI_PLAIN, "%s",
			  kti_value_text(row->arena, date, KTI_IN_UNIX_SECONDS));
	kti_newline(screen);
}

/* Every sleeper's stack begins in the scheduler. Returns how many frames that has. */
static size_t skip_scheduler(const struct kti_value **first)
{
	size_t skipped = 0, count = 0;

	for (const struct kti_value *frame = *first; frame && frame->next; frame = frame->next) {
		count++;
		if (kti_get(frame, "inlined")->number)
			continue;
		if (!kti_is_scheduler(kti_get(frame, "function")->text))
			break;
		*first = frame->next;
		skipped = count;
	}
	return skipped;
}

static void show_frames(struct kti_screen *screen, const struct kti_value *crash, size_t most)
{
	const struct kti_value *frames = kti_get(crash, "frames"), *frame = frames->first;
	bool is_stall = !strcmp(kti_get_text(crash, "kind", ""), "stall");
	size_t skipped = is_stall ? skip_scheduler(&frame) : 0, shown = 0;

	for (; frame && (shown < most || !frame->next); frame = frame->next) {
		label(screen, shown++ ? "" : "Stack");
		if (kti_get(frame, "function")->text || kti_get(frame, "offset")->kind)
			kti_show_frame(screen, frame);
		else
			kti_print_scalar(screen, KTI_PLAIN, kti_get(frame, "pc"));
		kti_newline(screen);
	}
	if (!frame && !kti_get(crash, "note")->text)
		return;
	label(screen, shown ? "" : "Stack");
	if (frame)
		kti_print(screen, KTI_FAINT, "(%zu more frames%s: see `panic`)",
			  frames->count - skipped - shown,
			  kti_get(crash, "note")->text ? ", and some may be missing" : "");
	else
		kti_print(screen, KTI_FAINT, "(%s)", kti_get(crash, "note")->text);
	kti_newline(screen);
}

static void show_crash(struct kti_screen *screen, const struct kti_value *row, size_t frames)
{
	const struct kti_value *count = kti_get(row, "panics");

	kti_print(screen, KTI_HEADING, "%s", kti_title_of(kti_get(row, "first_panic")));
	if (!count->number) {
		kti_tab(screen, INDENT);
		kti_print(screen, KTI_PLAIN,
			  count->kind ? "none: the kernel had not crashed" : "not known");
		kti_newline(screen);
		return;
	}
	kti_show_cause(screen, kti_get(row, "first_panic"), INDENT);
	kti_show_faulting_instruction(screen, kti_get(row, "first_panic"), INDENT);
	show_frames(screen, kti_get(row, "first_panic"), frames);
	if (count->number > 1) {
		label(screen, "Then");
		if (count->number > 2)
			kti_print(screen, KTI_PLAIN,
				  "%" PRIu64 " more, and last: ", count->number - 2);
		kti_print(screen, KTI_PLAIN, "%s",
			  kti_get_text(row, "last_panic", "(the message is not known)"));
		kti_newline(screen);
	}
}

/* Of many, the last oops and the last of all say the most. */
static void show_earlier(struct kti_screen *screen, const struct kti_value *reports)
{
	const struct kti_value *gravest = reports->first;
	size_t shown = 0;

	for (const struct kti_value *report = reports->first; report; report = report->next)
		if (report->next && !strcmp(kti_get_text(report, "kind", ""), "oops"))
			gravest = report;
	for (const struct kti_value *report = reports->first; report; report = report->next) {
		if (reports->count > EARLIER_LINES && report != gravest && report->next)
			continue;
		label(screen, shown++ ? "" : "Earlier");
		kti_show_when(screen, kti_get(report, "time_ns"));
		kti_print(screen, KTI_PLAIN, "%s",
			  kti_get_text(report, "message", "(the message is not known)"));
		kti_newline(screen);
	}
	if (shown == reports->count)
		return;
	label(screen, "");
	kti_print(screen, KTI_FAINT, "(%zu more: see `panic`)", reports->count - shown);
	kti_newline(screen);
}

/* NULL if the cause has no faulting instruction. */
static const char *instruction_of(const struct kti_value *row)
{
	return kti_get(kti_get(kti_get(row, "first_panic"), "instruction"), "text")->text;
}

/* The first finding with some evidence, and a line for each other. Returns how many lines came
 * after the first's text. */
static size_t show_findings(struct kti_screen *screen, const struct kti_value *row)
{
	const struct kti_value *findings = kti_get(row, "findings"), *first = findings->first;
	size_t others = first ? KTI_MIN(findings->count - 1, FINDING_LINES - 1) : 0, shown = 0;
	const char *instruction = instruction_of(row);

	if (!first)
		return 0;
	label(screen, "Why");
	kti_show_diagnosis_title(screen, first);
	if (findings->count > others + 1)
		kti_print(screen, KTI_FAINT, " (`why` has %zu findings)", findings->count);
	kti_newline(screen);
	label(screen, "");
	kti_print(screen, KTI_PLAIN, "%s", kti_get_text(first, "text", ""));
	kti_newline(screen);
	for (const struct kti_value *line = kti_get(first, "evidence")->first;
	     line && shown < KTI_MIN(EVIDENCE_LINES, FINDING_LINES - others);
	     line = line->next, shown++) {
		/* The panic's own lines have these. */
		if (!strcmp(line->text, kti_get_text(row, "panic", "")) ||
		    (instruction && strstr(line->text, instruction)))
			break;
		label(screen, "");
		kti_print(screen, KTI_PLAIN, "%s", line->text);
		kti_newline(screen);
	}

	const struct kti_value *other = first->next;

	for (size_t i = 0; i < others; i++, other = other->next) {
		label(screen, i ? "" : "Also");
		kti_print(screen, KTI_ALARM, "%s", kti_get_text(other, "title", ""));
		kti_print(screen, KTI_PLAIN, ": %s", kti_get_text(other, "text", ""));
		kti_newline(screen);
	}
	return shown + others;
}

/* As in "inner < caller < its caller". */
static const char *activity(const struct kti_value *cpu, struct kti_arena *arena)
{
	const char *text = NULL;
	size_t count = 0;

	for (const struct kti_value *frame = kti_get(cpu, "frames")->first;
	     frame && count < CPU_FRAMES; frame = frame->next) {
		const char *name = kti_get_text(
			frame, "function",
			kti_arena_format(arena, "0x%" PRIx64, kti_get(frame, "pc")->number));

		if (!kti_get(frame, "inlined")->number)
			text = count++ ? kti_arena_format(arena, "%s < %s", text, name) : name;
	}
	if (text && kti_get(cpu, "note")->text)
		return kti_arena_format(arena, "%s (frames may be missing)", text);
	return text                                ? text
	       : kti_get(cpu, "from_user")->number ? "in user mode"
						   : kti_get_text(cpu, "note", "");
}

struct group {
	const struct kti_value *example;
	const char *activity;
	size_t size;
};

/* A CPU that is doing something of its own says more than many that are idle. */
static int by_size(const void *left, const void *right)
{
	const struct group *a = left, *b = right;

	return a->size != b->size ? KTI_COMPARE(a->size, b->size)
				  : KTI_COMPARE(kti_get(a->example, "cpu")->number,
						kti_get(b->example, "cpu")->number);
}

static void show_group(struct kti_screen *screen, const struct group *group,
		       struct kti_arena *arena)
{
	const struct kti_value *cpu = kti_get(group->example, "cpu");

	label(screen, cpu->kind ? kti_arena_format(arena, "CPU %" PRIu64, cpu->number) : "Running");
	if (kti_get(group->example, "offline")->number)
		kti_print(screen, KTI_PLAIN, "offline");
	else
		kti_show_thread(screen, group->example);
	if (group->size > 1)
		kti_print(screen, KTI_PLAIN, ", and %zu more like it", group->size - 1);
	if (!kti_get(group->example, "offline")->number)
		kti_print(screen, KTI_PLAIN, ": %s", group->activity);
	kti_newline(screen);
}

/* Returns how many lines it took. */
static size_t show_cpus(struct kti_screen *screen, const struct kti_value *row)
{
	const struct kti_value *running = kti_get(row, "running");
	const char *crashed = kti_get_text(kti_get(row, "first_panic"), "thread", "");
	KTI_VECTOR(struct group) groups = { 0 };
	size_t hidden = 0;

	for (const struct kti_value *cpu = running->first; cpu; cpu = cpu->next) {
		struct group group = { cpu, activity(cpu, row->arena), 1 }, *same = NULL;

		KTI_EACH(other, &groups)
			if (running->count > CPU_LINES + 1 &&
			    !strcmp(other->activity, group.activity))
				same = other;
		if (!strcmp(kti_get_text(cpu, "thread", "-"), crashed))
			continue;
		if (same)
			same->size++;
		else
			*KTI_PUSH(row->arena, &groups) = group;
	}
	KTI_SORT(&groups, by_size);
	for (size_t i = 0; i < groups.count; i++) {
		if (i < CPU_LINES || groups.count == CPU_LINES + 1)
			show_group(screen, &groups.items[i], row->arena);
		else
			hidden += groups.items[i].size;
	}
	if (hidden) {
		label(screen, "");
		kti_print(screen, KTI_FAINT, "(%zu more CPUs: see `bt --all`)", hidden);
		kti_newline(screen);
	}
	return KTI_MIN(groups.count, CPU_LINES + 1);
}

static void show_lines(struct kti_screen *screen, const struct kti_value *lines, size_t most,
		       const char *title)
{
	size_t skip = lines->count - KTI_MIN(lines->count, most), index = 0;

	for (const struct kti_value *line = lines->first; line; line = line->next, index++) {
		if (index < skip)
			continue;
		label(screen, index == skip ? title : "");
		kti_show_line(screen, line);
	}
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	(void)is_first;
	if (!kti_get(row, "kernel")->kind) {
		kti_print(screen, KTI_PLAIN, "No panic was found in %s.",
			  kti_get(row, "panics")->kind ? "this text" : "what could be read");
		kti_newline(screen);
		return;
	}

	size_t frames = FRAME_LINES - show_findings(screen, row);
	bool has_before = kti_get(row, "log_before")->count;

	show_kernel(screen, row);
	show_host(screen, row);
	show_crash(screen, row, KTI_MIN(frames, FRAME_LINES - 1) - (instruction_of(row) != NULL));

	size_t taken =
		show_cpus(screen, row) + KTI_MIN(kti_get(row, "earlier")->count, EARLIER_LINES);

	/* A stack's note takes a line too. */
	taken += kti_get_text(kti_get(row, "first_panic"), "note", NULL) != NULL;
	show_earlier(screen, kti_get(row, "earlier"));
	show_lines(screen, kti_get(row, has_before ? "log_before" : "log"),
		   LAST_LINES - KTI_MIN(taken, LAST_LINES), has_before ? "Before" : "Log");
}

static const struct kti_column earlier_columns[] = {
	{ "message", KTI_AS_TEXT },
	{ "kind", KTI_AS_TEXT },
	{ "time_ns", KTI_AS_DURATION },
	{ 0 },
};

static const struct kti_column hint_columns[] = {
	{ "kind", KTI_AS_TEXT },
	{ "text", KTI_AS_TEXT },
	{ "time_ns", KTI_AS_DURATION },
	{ "count", KTI_AS_NUMBER },
	{ 0 },
};

static const struct kti_column running_columns[] = {
	KTI_THREAD_COLUMNS,
	KTI_STACK_COLUMNS,
	{ 0 },
};

static const struct kti_column panic_columns[] = {
	KTI_PANIC_COLUMNS,
	{ 0 },
};

const struct kti_command kti_summary_command = {
	.name = "summary",
	.summary = "which kernel died, why and where, on one screen",
	.details = "Also shows what the other CPUs were doing, and the last lines of the log.\n",
	.group = KTI_GROUP_CRASH,
	.columns = KTI_COLUMNS(
		{ "kernel", KTI_AS_TEXT }, { "release", KTI_AS_TEXT }, { "arch", KTI_AS_TEXT },
		{ "cpus", KTI_AS_NUMBER }, { "threads", KTI_AS_NUMBER },
		{ "deadlock", KTI_AS_LIST, .fields = kti_wait_columns }, { "format", KTI_AS_TEXT },
		{ "build_id", KTI_AS_TEXT }, { "image", KTI_AS_TEXT },
		{ "load_offset", KTI_AS_ADDRESS }, { "panic", KTI_AS_TEXT },
		{ "panics", KTI_AS_NUMBER },
		{ "first_panic", KTI_AS_RECORD, .fields = panic_columns },
		{ "earlier", KTI_AS_LIST, .fields = earlier_columns }, { "reports", KTI_AS_NUMBER },
		{ "last_panic", KTI_AS_TEXT },
		{ "log_before", KTI_AS_LIST, .fields = kti_line_columns },
		{ "log", KTI_AS_LIST, .fields = kti_line_columns },
		{ "uptime_ns", KTI_AS_DURATION }, { "load", KTI_AS_LIST }, { "taint", KTI_AS_TEXT },
		{ "memory_total", KTI_AS_BYTES }, { "memory_free", KTI_AS_BYTES },
		{ "hints", KTI_AS_LIST, .fields = hint_columns },
		{ "running", KTI_AS_LIST, .fields = running_columns }, { "hostname", KTI_AS_TEXT },
		{ "crashed_at", KTI_AS_DATE },
		{ "findings", KTI_AS_LIST, .fields = kti_diagnosis_columns }),
	.needs = KTI_NEEDS_TARGET,
	.run = run,
	.show = show,
};
