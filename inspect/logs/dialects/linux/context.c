#include "inspect/logs/dialects/linux/context.h"

#include <string.h>

#include "inspect/base/text.h"
#include "inspect/logs/dialects/linux/lines.h"

#define NEAR_LINES 200
#define NEAR_NS ((int64_t)20e9)
#define NEXT_LINES 2
#define NEXT_NS ((int64_t)1e9)

static const char *const threads[] = { "CPU: %d %n: %d", "Pid: %d, comm: ", NULL };

void kti_oops_note_report(struct kti_oops_context *context, const struct kti_text_line *line)
{
	context->owned = *line;
}

bool kti_oops_lists_task(const char *text)
{
	struct kti_match match;

	return kti_match(text, "task:%s state:%n", &match) && *match.word[1].at != 'D';
}

/* Whether the line begins a listing of tasks or CPUs that someone asked for, as with sysrq. */
static bool begins_listing(const char *text)
{
	return ((strstr(text, "sysrq: ") || strstr(text, "SysRq : ")) && strstr(text, "Show ")) ||
	       kti_oops_lists_task(text);
}

void kti_oops_note_other(struct kti_oops_context *context, const struct kti_text_line *line)
{
	const char *text = kti_skip_spaces(line->text);

	if (line->has_sign && (begins_listing(text) || (kti_after(text, "NMI backtrace") &&
							!kti_oops_stands_alone(context, line))))
		context->owned = *line;
	context->other = *line;
	*(char *)mempcpy(context->before, text, strnlen(text, sizeof(context->before) - 1)) = '\0';
}

bool kti_oops_line_before(const struct kti_oops_context *context, const struct kti_text_line *line)
{
	const struct kti_text_line *other = &context->other;

	return other->number > context->owned.number &&
	       line->number - other->number <= NEXT_LINES && other->writer == line->writer &&
	       other->is_kernels == line->is_kernels && !other->is_doubtful &&
	       line->time_ns - other->time_ns <= NEXT_NS;
}

bool kti_oops_has_own_words(const struct kti_oops_context *context,
			    const struct kti_text_line *line)
{
	/* Lines from within a report, and lines that begin one CPU's part of a listing. */
	static const char *const parts[] = { "NMI backtrace",
					     "Sending NMI",
					     "CPU%d:",
					     "stack backtrace",
					     "Read of size",
					     "Write of size",
					     "in_atomic",
					     "---",
					     "===",
					     "Showing stack",
					     "Modules linked",
					     "Code: ",
					     "Task dump",
					     NULL };
	struct kti_match match;

	return line->is_kernels && !context->has_panicked && kti_oops_line_before(context, line) &&
	       !kti_match_any(context->before, parts, &match) && !strstr(context->before, "+0x");
}

bool kti_oops_stands_alone(const struct kti_oops_context *context, const struct kti_text_line *line)
{
	const struct kti_text_line *owned = &context->owned;

	if (!owned->number || line->is_doubtful)
		return !line->is_doubtful;
	if (owned->time_ns >= 0 && line->time_ns >= 0)
		return line->time_ns - owned->time_ns > NEAR_NS ||
		       owned->time_ns - line->time_ns > NEAR_NS;
	return line->number - owned->number > NEAR_LINES;
}

bool kti_oops_names_thread(const char *text)
{
	struct kti_match match;

	return kti_match_any(text, threads, &match);
}

static bool is_frame(const char *text, struct kti_arena *scratch)
{
	struct kti_traced traced;

	return kti_oops_frame(text, &traced, scratch) && !traced.is_edited;
}

/* A frame after a prefix of unknown shape. Nearly all such prefixes have a number in them. */
static const char *find_frame(const char *text, struct kti_arena *scratch)
{
	const char *at = strstr(text, "+0x"), *address = strstr(text, "[<");

	while (at && at > text && at[-1] != ' ')
		at--;
	if (at && at - text > 2 && at[-2] == '?')
		at -= 2;
	if (at && address && address < at)
		at = address;
	return at && strcspn(text, "0123456789") < (size_t)(at - text) && is_frame(at, scratch)
		       ? at
		       : NULL;
}

const char *kti_oops_find_body(const struct kti_oops_context *context, const char *text,
			       struct kti_arena *scratch)
{
	static const char *const landmarks[] = { "Call Trace:%$", "Call trace:%$", "CPU: %d %n: %d",
						 "Pid: %d, comm: ", "RIP: 0010:" };
	struct kti_frame frame;
	struct kti_match match;
	const struct kti_arch *arch;
	const char *found = NULL;

	if (is_frame(text, scratch) || kti_oops_pointer(text, &frame, &arch, scratch) ||
	    kti_match_any(text, (const char *[]){ "Call Trace", "Backtrace:%$", NULL }, &match))
		found = text;
	for (size_t i = 0; i < KTI_COUNT(landmarks) && !found; i++)
		found = kti_match_within(text, landmarks[i], &match);
	if (!found && !context->owned.number)
		found = find_frame(text, scratch);
	kti_arena_reset(scratch);
	return found;
}
