#include "inspect/logs/order.h"

#include <string.h>

#include "inspect/base/text.h"

#define ROOM ((size_t)32 << 20)
#define SETTLED 16 /* votes, after which lines are no longer kept */
#define SETTLED_BY_TIMES 200
#define LEAST_TIME_VOTES 2          /* needed if no trace shows the order */
#define MOST_STEP_NS ((int64_t)1e9) /* a longer step back may be another boot */
#define HEAD_LINES 8
#define RECORD_INDENT "            "

static bool is_title(const char *text)
{
	static const char *const titles[] = {
		"Call Trace:",           "Call trace:",     "Backtrace",
		"KDB: stack backtrace:", "Trace beginning", NULL
	};

	return (kti_starts_with_any(text, titles) && !strstr(text, "+0x")) ||
	       strstr(text, "Begin traceback");
}

/* A rough test that suits any kernel. Lines of registers name functions too, but after a label. */
static bool is_frame(const char *text)
{
	return (*text == '<' && text[1] != '/') ||
	       (strstr(text, "+0x") && !strstr(text, ": ") && (*text < 'A' || *text > 'Z')) ||
	       (kti_after(text, "0x") && strstr(text, " : 0x"));
}

/* Positive if the line is later than the last, negative if it is earlier, or 0. */
static int step_of(const struct kti_text_line *last, const struct kti_text_line *line)
{
	if (line->number != last->number + 1)
		return 0;
	if (line->time_ns >= 0 && last->time_ns >= 0)
		return last->time_ns - line->time_ns < MOST_STEP_NS
			       ? KTI_COMPARE(line->time_ns, last->time_ns)
			       : 0;
	return line->clock && last->clock ? KTI_COMPARE(line->clock, last->clock) : 0;
}

/* The line that names the CPU comes soon after a report's header, which shows the order even if the
 * trace has no title. */
static void weigh_head(struct kti_order *order, const char *text, size_t number)
{
	struct kti_match match;

	if (kti_match_any(text, (const char *[]){ "CPU: %d %n: %d", "cpuid = %d%$", NULL },
			  &match)) {
		order->heads.forward +=
			order->last_header && number - order->last_header <= HEAD_LINES;
		order->heads.reverse += order->last_hardware && number - order->last_hardware <= 2;
		order->last_thread = number;
	} else if (kti_after(text, "Hardware name: ")) {
		order->heads.forward += order->last_thread && number - order->last_thread <= 2;
		order->last_hardware = number;
	} else if (kti_match_within(text, "[#%d]", &match) || kti_after(text, "WARNING: CPU") ||
		   kti_after(text, "panic: ")) {
		order->heads.reverse +=
			order->last_thread && number - order->last_thread <= HEAD_LINES;
		order->last_header = number;
	}
}

void kti_order_weigh(struct kti_order *order, const struct kti_text_line *line)
{
	const char *text = kti_skip_spaces(line->text);
	int step = order->last.number ? step_of(&order->last, line) : 0;
	bool at_frame = is_frame(text);

	weigh_head(order, text, line->number);
	order->times.forward += step > 0;
	order->times.reverse += step < 0;
	/* A trace's frames are on one side of its title. */
	if (order->is_after_title && at_frame != (order->frames_before_title > 1)) {
		order->traces.forward += at_frame;
		order->traces.reverse += !at_frame && step <= 0;
	}
	order->is_after_title = is_title(text);
	order->frames_before_title = order->frames;
	order->frames = at_frame ? order->frames + 1 : 0;
	order->last = *line;
}

bool kti_order_keep(struct kti_order *order, const struct kti_raw_line *line)
{
	order->is_settled |= order->traces.forward > order->traces.reverse + SETTLED ||
			     order->times.forward > 4 * order->times.reverse + SETTLED_BY_TIMES;
	order->is_full |= order->size > ROOM;
	if (order->is_settled || order->is_full)
		return false;

	struct kti_raw_line *copy = KTI_PUSH(&order->arena, &order->kept);

	*copy = *line;
	/* The search for signs reads a little past the end. */
	copy->text =
		memcpy(kti_arena_alloc(&order->arena, 1, line->len + 4), line->text, line->len);
	copy->is_unended = false;
	order->size += line->len + 4 * sizeof(*copy);
	return true;
}

bool kti_order_is_reversed(const struct kti_order *order)
{
	const struct kti_votes *times = &order->times;
	const struct kti_votes *traces =
		order->traces.forward || order->traces.reverse ? &order->traces : &order->heads;

	if (order->is_settled)
		return false;
	if (traces->forward || traces->reverse)
		return traces->reverse > traces->forward && times->forward <= times->reverse + 1;
	return times->reverse >= LEAST_TIME_VOTES && times->reverse > 4 * times->forward;
}

bool kti_order_is_mixed(const struct kti_order *order)
{
	return (order->traces.forward || order->is_settled) && order->traces.reverse &&
	       (order->times.reverse >= LEAST_TIME_VOTES || kti_order_is_reversed(order));
}

static void reverse(struct kti_raw_line *first, struct kti_raw_line *last)
{
	for (; first < last; first++, last--) {
		struct kti_raw_line saved = *first;

		*first = *last;
		*last = saved;
	}
}

void kti_order_reverse(struct kti_order *order)
{
	struct kti_raw_line *lines = order->kept.items;
	size_t count = order->kept.count;

	if (!count)
		return;

	size_t end = lines[count - 1].place + 1;

	/* The journal keeps the lines of one record in order, and indents all but the first. */
	for (size_t i = 0, next; i < count; i = next) {
		for (next = i + 1; next < count && kti_after(lines[next].text, RECORD_INDENT) &&
				   *lines[i].text != ' ';)
			lines[next++].place = lines[i].place;
		reverse(lines + i, lines + next - 1);
	}
	reverse(lines, lines + count - 1);
	for (size_t i = 0; i < count; i++)
		lines[i].place = end - lines[i].place;
}
