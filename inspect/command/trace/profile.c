#include "inspect/command/trace/profile.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/base/map.h"
#include "inspect/base/text.h"
#include "inspect/command/crash/fields.h"
#include "inspect/command/trace/timeline.h"

#define TIMER "sample.timer"
#define STACKS_SHOWN 10

struct profile {
	struct kti_timeline timeline;
	kti_hot_stacks stacks;
	size_t samples, left_out;
};

/* A name is one field of one line, whatever the target calls it. */
static const char *label_of(const struct kti_frame *frame, struct kti_arena *arena)
{
	char *label = frame->function ? kti_arena_format(arena, "%s", frame->function)
				      : kti_arena_format(arena, "0x%" PRIx64, frame->pc);

	for (char *at = label; *at; at++)
		if (*at == ';' || *at <= ' ' || *at > '~')
			*at = '_';
	return label;
}

static const char *fold(const struct kti_details *details, struct kti_arena *arena)
{
	const char *folded = details->stack_is_cut ? "[deeper]" : NULL;

	for (size_t i = details->stack.frames.count; i--;)
		folded = kti_arena_format(arena, "%s%s%s", folded ? folded : "", folded ? ";" : "",
					  label_of(&details->stack.frames.items[i], arena));
	return folded ? folded : "[no_stack]";
}

static void keep_what_is_shared(struct kti_stack *kept, const struct kti_stack *other)
{
	for (size_t i = 0; i < kept->frames.count && i < other->frames.count; i++) {
		struct kti_frame *frame = &kept->frames.items[i];

		if (frame->pc != other->frames.items[i].pc)
			frame->has_pc = frame->has_offset = false;
		if (frame->line != other->frames.items[i].line) {
			frame->file = NULL;
			frame->line = 0;
		}
	}
}

static void add(struct profile *profile, struct kti_map *by_functions,
		const struct kti_event *event)
{
	struct kti_timeline *timeline = &profile->timeline;
	struct kti_arena *arena = &timeline->call->arena;
	struct kti_details details = kti_timeline_describe(timeline, event);
	const char *folded = fold(&details, &timeline->scratch);
	struct kti_hot_stack *hot = kti_map_get(by_functions, folded, 0);

	profile->samples++;
	if (hot) {
		hot->count++;
		keep_what_is_shared(&hot->stack, &details.stack);
		return;
	}
	hot = *KTI_PUSH(arena, &profile->stacks) = KTI_NEW(arena, struct kti_hot_stack);
	event->stream->ops->describe(event, arena, &details);
	*hot = (struct kti_hot_stack){ kti_arena_format(arena, "%s", folded), 1, details.stack,
				       details.kernel_frames };
	kti_map_add(by_functions, hot->folded, 0, hot);
}

static int by_heat(const void *left, const void *right)
{
	const struct kti_hot_stack *a = *(struct kti_hot_stack *const *)left,
				   *b = *(struct kti_hot_stack *const *)right;

	return a->count != b->count ? KTI_COMPARE(b->count, a->count)
				    : strcmp(a->folded, b->folded);
}

/* Deep stacks fill a ring sooner, so counting all that survive would favour the idle CPUs. */
static void gather(struct profile *profile)
{
	struct kti_timeline *timeline = &profile->timeline;
	struct kti_map by_functions = { 0 };

	for (const struct kti_event *event; (event = kti_timeline_next(timeline));) {
		if (event->kind != KTI_EVENT_SAMPLE)
			continue;
		if (kti_merge_is_complete(&timeline->merge, event) ||
		    timeline->call->report->damaged)
			add(profile, &by_functions, event);
		else
			profile->left_out++;
	}
	kti_map_free(&by_functions);
	KTI_SORT(&profile->stacks, by_heat);
	if (profile->left_out)
		kti_report_note(
			timeline->call->report,
			"%zu samples are left out, since other CPUs' from that time were lost",
			profile->left_out);
}

static void note_other_triggers(struct kti_timeline *timeline, const char *name)
{
	struct kti_map seen = { 0 };

	KTI_EACH(instance, &timeline->trace.instances) {
		KTI_EACH(stream, &instance->streams) {
			(*stream)->ops->seek(*stream, 0);
			for (struct kti_event event; (*stream)->ops->next(*stream, &event);)
				if (event.kind == KTI_EVENT_SAMPLE &&
				    strcmp(event.name, name) != 0 &&
				    kti_map_add(&seen, event.name, 0, timeline))
					kti_report_note(timeline->call->report,
							"there are also samples of --trigger %s",
							kti_after(event.name, "sample."));
		}
	}
	kti_map_free(&seen);
}

static struct kti_error *list(struct profile *profile, uint64_t top)
{
	struct kti_call *call = profile->timeline.call;

	for (size_t i = 0; i < profile->stacks.count && i < top; i++) {
		const struct kti_hot_stack *hot = profile->stacks.items[i];
		struct kti_value *row = kti_row(&call->arena);

		kti_put(row, "count", KTI_UNSIGNED, hot->count);
		kti_put(row, "total", KTI_UNSIGNED, profile->samples);
		kti_put_stack(row, &hot->stack);
		kti_put(row, "kernel_frames", KTI_UNSIGNED, hot->kernel_frames);
		KTI_TRY(kti_emit(call, row));
	}
	if (profile->stacks.count > top)
		kti_report_note(call->report, "%zu more stacks: see --top",
				profile->stacks.count - (size_t)top);
	return NULL;
}

static struct kti_error *export(struct profile *profile, bool as_svg, const char *path)
{
	struct kti_call *call = profile->timeline.call;
	struct kti_output output;

	KTI_TRY(kti_output_open(call, path, KTI_OUTPUT_TEXT, &output));
	if (as_svg)
		kti_write_flame_graph(output.file, &profile->stacks, call->target->release);
	for (size_t i = 0; !as_svg && i < profile->stacks.count; i++)
		fprintf(output.file, "%s %zu\n", profile->stacks.items[i]->folded,
			profile->stacks.items[i]->count);
	return kti_output_finish(call, &output, profile->samples, "sample");
}

static struct kti_error *run(struct kti_call *call)
{
	const char *format = kti_option_text(&call->args, "export"), *path = kti_output_path(call);
	const char *trigger = kti_option_text(&call->args, "trigger");
	const char *name = trigger ? kti_arena_format(&call->arena, "sample.%s", trigger) : TIMER;
	uint64_t top = kti_option_number(
		&call->args, "top", kti_rows_are_data(call) || format ? UINT64_MAX : STACKS_SHOWN);
	struct profile profile = { .timeline = kti_timeline_of(call) };

	if (path && !format)
		return kti_error(KTI_EUSAGE, "-o needs --export");
	if (format && top != UINT64_MAX)
		return kti_error(KTI_EUSAGE, "an export has every stack, so it takes no --top");
	profile.timeline.only_samples = true;
	*KTI_PUSH(&call->arena, &profile.timeline.patterns) = name;
	KTI_TRY(kti_timeline_open(&profile.timeline));
	gather(&profile);
	note_other_triggers(&profile.timeline, name);
	kti_timeline_close(&profile.timeline);
	KTI_TRY(kti_check_interrupt());
	if (profile.samples)
		kti_note_missing_image(call);
	else
		kti_report_note(call->report, "no sample of the trigger %s matches",
				name + strlen("sample."));
	return format ? export(&profile, *format == 's', path ? path : "-") : list(&profile, top);
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	uint64_t count = kti_get(row, "count")->number, total = kti_get(row, "total")->number;

	if (!is_first)
		kti_newline(screen);
	kti_print(screen, KTI_HEADING, "%.1f%%, %" PRIu64 " of %" PRIu64 " samples",
		  100.0 * (double)count / (double)total, count, total);
	kti_newline(screen);
	kti_show_stack(screen, row);
}

const struct kti_command kti_profile_command = {
	.name = "profile",
	.summary = "the sampled stacks, the hottest first",
	.details = "Stacks with the same functions count as one.\n",
	.group = KTI_GROUP_TRACE,
	.options = KTI_OPTIONS({ "trigger", KTI_TAKES_TEXT("EVENT"),
				 .help = "the samples of this event, in place of the timer's" },
			       { "top", KTI_TAKES_NUMBER("COUNT"),
				 .help = "only the hottest; text has ten unless told" },
			       { "export", KTI_TAKES_ONE_OF("folded|svg"),
				 .help = "a line for each stack, or a flame graph" },
			       { "o", KTI_TAKES_TEXT("FILE"), .help = "the file for --export" },
			       KTI_TIMELINE_OPTIONS),
	.columns = KTI_COLUMNS({ "count", KTI_AS_NUMBER }, { "total", KTI_AS_NUMBER },
			       KTI_STACK_COLUMNS, { "kernel_frames", KTI_AS_NUMBER },
			       { "path", KTI_AS_TEXT }),
	.check = kti_check_trace,
	.needs = KTI_NEEDS_PROGRAM,
	.run = run,
	.show = show,
};
