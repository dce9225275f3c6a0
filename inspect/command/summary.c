/* The first questions, answered in 24 lines. */
#include <stdlib.h>
#include <string.h>

#include "inspect/command/fields.h"
#include "inspect/command/vitals.h"

#define INDENT 9
#define FRAMES_SHOWN 6
#define HINT_LINES 3
#define DEADLOCK_LINES 2
#define CPU_FRAMES 4
#define CPU_LINES 3
#define EARLIER_LINES 3 /* which take the place of log lines */
#define LOG_LINES 3
#define LOG_LINES_BEFORE 2

/* The summary shows what it can, so a part's failure only makes it partial. */
static void part(struct kti_call *call, struct kti_error *err)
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

static const struct kti_panic *put_crash(struct kti_call *call, struct kti_value *row)
{
	kti_panics panics = { 0 };
	struct kti_error *err = call->target->ops->panics(call->target, &call->arena, &panics);
	const struct kti_panic *first = kti_panic_cause(&panics), *last = NULL;
	size_t count = 0;

	KTI_EACH(panic, &panics) {
		if (first && !panic->from_earlier_boot && panic >= first) {
			last = panic;
			count++;
		}
	}
	kti_put_text(row, "panic", first ? first->message : NULL);
	kti_put_known(row, "panics",
		      (err || call->target->is_snapshot) && !count ? KTI_UNKNOWN : (int64_t)count);
	part(call, err);

	struct kti_value *crash = kti_put(row, "first_panic", first ? KTI_RECORD : KTI_NULL, 0);

	if (first) {
		kti_put_panic(crash, call->target, first);
		kti_note_missing_image(call);
	}
	put_earlier(kti_put(row, "earlier", KTI_LIST, 0), &panics, first);
	kti_put(row, "reports", KTI_UNSIGNED, panics.count);
	kti_put_text(row, "last_panic", last ? last->message : NULL);
	return first;
}

static void put_cpus(struct kti_call *call, struct kti_value *row)
{
	struct kti_value *list = kti_put(row, "running", KTI_LIST, 0);
	struct kti_target *target = call->target;
	kti_threads running = { 0 };

	if (target->kernel)
		part(call, target->ops->running(target, &call->arena, &running));
	KTI_EACH(thread, &running) {
		struct kti_value *out = kti_put(list, NULL, KTI_RECORD, 0);
		struct kti_stack stack;

		part(call, target->ops->stack(target, thread, &call->arena, &stack));
		stack = kti_stack_from(stack, stack.own_from);
		kti_put_thread(out, thread);
		kti_put_stack(out, &stack);
	}
}

static void put_lines(struct kti_value *row, const char *key, const kti_lines *lines, size_t end,
		      size_t most)
{
	struct kti_value *list = kti_put(row, key, KTI_LIST, 0);

	for (size_t i = end - KTI_MIN(end, most); i < end; i++)
		kti_put_line(kti_put(list, NULL, KTI_RECORD, 0), &lines->items[i]);
}

/* Linux's log ends with the oops itself, and what came just before it often says more. */
static void put_log(struct kti_call *call, struct kti_value *row, const struct kti_panic *panic,
		    const kti_threads *threads)
{
	kti_lines lines = { 0 };
	size_t before = 0;

	if (call->target->ops->log)
		part(call, call->target->ops->log(call->target, &call->arena, &lines));
	while (panic && before < lines.count && lines.items[before].time_ns < panic->time_ns)
		before++;
	if (before + LOG_LINES > lines.count)
		before = 0;
	put_lines(row, "log_before", &lines, before, LOG_LINES_BEFORE);
	put_lines(row, "log", &lines, lines.count, LOG_LINES + (before ? 0 : LOG_LINES_BEFORE));
	kti_put_vitals(call, row, threads, &lines, panic);
}

static kti_threads put_threads(struct kti_call *call, struct kti_value *row)
{
	struct kti_target *target = call->target;
	kti_threads threads = { 0 };
	kti_waits waits = { 0 };

	if (target->has_all_threads)
		part(call, target->ops->threads(target, &call->arena, &threads));
	kti_put_known(row, "threads",
		      target->has_all_threads && !call->report->damaged ? (int64_t)threads.count
									: KTI_UNKNOWN);

	struct kti_value *deadlock =
		kti_put(row, "deadlock", target->has_waits ? KTI_LIST : KTI_NULL, 0);

	if (target->ops->find_waits)
		part(call, target->ops->find_waits(target, &threads));
	kti_waits_find(&threads, &call->arena, &waits);
	KTI_EACH(wait, &waits)
		if (wait->is_deadlocked)
			kti_put_wait(kti_put(deadlock, NULL, KTI_RECORD, 0), &target->program,
				     wait);
	if (!deadlock->count && call->report->damaged)
		deadlock->kind = KTI_NULL;
	return threads;
}

static struct kti_error *run(struct kti_call *call)
{
	const struct kti_target *target = call->target;
	const struct kti_program *program = &target->program;
	struct kti_value *row = kti_row(&call->arena);

	KTI_TRY(kti_take_end(call));
	kti_program_need_dwarf(&call->target->program);
	kti_put_text(row, "kernel", target->kernel);
	kti_put_text(row, "release", target->release);
	kti_put_text(row, "arch", program->arch ? program->arch->name : NULL);
	kti_put_known(row, "cpus", target->cpus);

	kti_threads threads = put_threads(call, row);

	kti_put_text(row, "format", target->format);
	kti_put_text(row, "build_id", target->build_id);
	kti_put_text(row, "image", program->kernel.image ? program->kernel.image->path : NULL);
	kti_put(row, "load_offset", program->kernel.image ? KTI_ADDRESS : KTI_NULL,
		program->kernel.bias);
	put_log(call, row, put_crash(call, row), &threads);
	put_cpus(call, row);
	if (target->damage)
		part(call, kti_error(KTI_ECORRUPT, "%s", target->damage));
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

static void show_frames(struct kti_screen *screen, const struct kti_value *crash, size_t most)
{
	const struct kti_value *frames = kti_get(crash, "frames"), *frame = frames->first;
	size_t shown = 0;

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
			  frames->count - shown,
			  kti_get(crash, "note")->text ? ", and some may be missing" : "");
	else
		kti_print(screen, KTI_FAINT, "(%s)", kti_get(crash, "note")->text);
	kti_newline(screen);
}

static void show_crash(struct kti_screen *screen, const struct kti_value *row)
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
	show_frames(screen, kti_get(row, "first_panic"),
		    FRAMES_SHOWN - KTI_MIN(kti_get(row, "hints")->count, HINT_LINES));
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

static void show_hints(struct kti_screen *screen, const struct kti_value *hints)
{
	const struct kti_value *hint = hints->first;

	for (size_t shown = 0; hint && shown < HINT_LINES; shown++, hint = hint->next) {
		label(screen, shown ? "" : "Suspect");
		kti_show_hint(screen, hint);
		kti_newline(screen);
	}
}

static void show_deadlock(struct kti_screen *screen, const struct kti_value *waits)
{
	const struct kti_value *wait = waits->first;

	for (size_t shown = 0; wait && shown < DEADLOCK_LINES; shown++, wait = wait->next) {
		label(screen, shown ? "" : "Deadlock");
		kti_show_wait(screen, wait);
		if (shown + 1 == DEADLOCK_LINES && wait->next)
			kti_print(screen, KTI_FAINT, " (%zu more: see `waits`)",
				  waits->count - DEADLOCK_LINES);
		kti_newline(screen);
	}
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

static void show_cpus(struct kti_screen *screen, const struct kti_value *row)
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
}

static void show_lines(struct kti_screen *screen, const struct kti_value *lines, size_t skip,
		       const char *title)
{
	size_t index = 0;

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
	show_kernel(screen, row);
	show_crash(screen, row);
	show_hints(screen, kti_get(row, "hints"));
	show_deadlock(screen, kti_get(row, "deadlock"));
	show_cpus(screen, row);
	show_earlier(screen, kti_get(row, "earlier"));
	show_lines(screen, kti_get(row, "log_before"), 0, "Before");
	show_lines(screen, kti_get(row, "log"),
		   KTI_MIN(kti_get(row, "earlier")->count, EARLIER_LINES), "Log");
}

const struct kti_command kti_summary_command = {
	.name = "summary",
	.usage = "",
	.summary = "which kernel died, why and where, on one screen",
	.details = "Also shows what the other CPUs were doing, and the last lines of the log.\n",
	.needs = KTI_NEEDS_TARGET,
	.run = run,
	.show = show,
};
