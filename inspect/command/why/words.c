#include "inspect/command/why/words.h"

#include "inspect/base/demangle.h"
#include "inspect/base/match.h"

#define FUNCTIONS_TOLD 4
#define NS_PER_MS 1000000
#define NS_PER_SECOND 1000000000
#define SECONDS_PER_DAY 86400

const char *kti_frame_words(struct kti_arena *arena, const struct kti_frame *frame)
{
	if (!frame)
		return "the kernel";

	const char *text = frame->function ? kti_demangle(frame->function, arena) : frame->module;

	if (!text)
		return kti_arena_format(arena, "the code at 0x%" PRIx64, frame->pc);
	if (frame->has_offset && !frame->inlined)
		text = kti_arena_format(arena, "%s+0x%" PRIx64, text, frame->offset);
	return frame->function && frame->module
		       ? kti_arena_format(arena, "%s [%s]", text, frame->module)
		       : text;
}

const char *kti_stack_words(struct kti_arena *arena, const struct kti_stack *stack)
{
	const char *text = NULL;
	size_t count = 0;

	for (size_t i = stack->own_from; i < stack->frames.count && count < FUNCTIONS_TOLD; i++) {
		const struct kti_frame *frame = &stack->frames.items[i];

		if (frame->inlined || !frame->function || kti_is_scheduler(frame->function))
			continue;
		text = count++ ? kti_arena_format(arena, "%s < %s", text, frame->function)
			       : frame->function;
	}
	return text;
}

const char *kti_thread_words(struct kti_arena *arena, int64_t tid, const char *name)
{
	const char *text = tid >= 0 ? kti_arena_format(arena, "thread %" PRId64, tid)
			   : name   ? "thread"
				    : "a thread";

	return name ? kti_arena_format(arena, "%s \"%s\"", text, name) : text;
}

const char *kti_duration_words(struct kti_arena *arena, uint64_t ns)
{
	return ns < NS_PER_SECOND ? kti_arena_format(arena, "%" PRIu64 " ms", ns / NS_PER_MS)
				  : kti_arena_format(arena, "%" PRIu64 " s", ns / NS_PER_SECOND);
}

const char *kti_uptime_words(struct kti_arena *arena, uint64_t ns)
{
	uint64_t seconds = ns / NS_PER_SECOND, days = seconds / SECONDS_PER_DAY;

	return kti_arena_format(arena, "%s%" PRIu64 ":%02" PRIu64 ":%02" PRIu64,
				days ? kti_arena_format(arena, "%" PRIu64 "d ", days) : "",
				seconds % SECONDS_PER_DAY / 3600, seconds / 60 % 60, seconds % 60);
}

bool kti_is_scheduler(const char *function)
{
	static const char *const names[] = {
		"__switch_to",     "context_switch",    "__schedule",
		"schedule",        "schedule_timeout*", "schedule_preempt_disabled",
		"schedule_rtlock", "rt_mutex_schedule", "schedule_hrtimeout*",
		"mi_switch",       "sched_switch",      NULL,
	};

	return kti_name_in(function, names);
}
