#include "inspect/logs/window.h"

#include <stdlib.h>
#include <string.h>

#define MAX_LINES 4096
#define MAX_HELD_LEN 2048 /* a longer line is not wrapped, and goes straight through */
#define NEAR_LINES 128
#define LINES_BEFORE_SIGN 12 /* among which a sign may have been broken in two */
#define KEPT_LINES (KTI_MAX_STRETCH + NEAR_LINES)
#define ROOM ((size_t)(KEPT_LINES + 128) * MAX_HELD_LEN)

struct kti_window {
	const struct kti_window_ops *ops;
	void *arg;
	size_t count, used;
	size_t mended;     /* how many of the lines have been unwrapped */
	size_t still_near; /* how many more lines are near the last sign */
	struct kti_raw_line lines[MAX_LINES];
	char bytes[ROOM + 4];
};

struct kti_window *kti_window_new(const struct kti_window_ops *ops, void *arg)
{
	struct kti_window *window = kti_alloc(1, sizeof(*window));

	window->ops = ops;
	window->arg = arg;
	return window;
}

/* The first line from `from` on that has a sign, or the count of lines. */
static size_t next_sign(const struct kti_window *window, size_t from)
{
	while (from < window->count && !(window->lines[from].signs && window->lines[from].len))
		from++;
	return from;
}

/* Unwrap each stretch that begins before `end`. */
static void mend(struct kti_window *window, size_t end)
{
	while (window->mended < end) {
		size_t sign = next_sign(window, window->mended);
		size_t start = sign - KTI_MIN(sign - window->mended, LINES_BEFORE_SIGN);

		if (sign == window->count || start >= end) {
			window->mended = end;
			return;
		}
		window->mended = start + kti_unwrap(window->lines + start, window->count - start);
		for (struct kti_raw_line *line = window->lines + start;
		     line < window->lines + window->mended; line++)
			if (line->is_joined)
				line->signs =
					window->ops->find_signs(line->text, line->len, window->arg);
	}
}

static void visit(struct kti_window *window, struct kti_raw_line *line, unsigned next_signs,
		  bool is_before_sign)
{
	window->still_near =
		line->signs ? NEAR_LINES : window->still_near - (window->still_near > 0);
	window->ops->visit(line, next_signs, is_before_sign || window->still_near, window->arg);
}

/* Visit the first `count` lines, and move the others to the front. */
static void release(struct kti_window *window, size_t count)
{
	struct kti_raw_line *lines = window->lines;

	for (size_t i = 0, sign = next_sign(window, 0), next; i < count; i = next) {
		for (next = i + 1; next < window->count && !lines[next].len;)
			next++;
		if (sign <= i)
			sign = next_sign(window, next);
		if (lines[i].len)
			visit(window, &lines[i], next < window->count ? lines[next].signs : 0,
			      sign < window->count && sign - i < NEAR_LINES);
	}

	size_t freed =
		count < window->count ? (size_t)(lines[count].text - window->bytes) : window->used;

	memmove(window->bytes, window->bytes + freed, window->used -= freed);
	memmove(lines, lines + count, (window->count -= count) * sizeof(*lines));
	for (size_t i = 0; i < window->count; i++)
		lines[i].text -= freed;
	window->mended -= count;
}

static void release_all(struct kti_window *window)
{
	mend(window, window->count);
	release(window, window->count);
}

void kti_window_add(struct kti_window *window, const struct kti_raw_line *line)
{
	struct kti_raw_line copy = *line;

	if (line->len >= MAX_HELD_LEN) {
		release_all(window);
		visit(window, &copy, 0, true);
		return;
	}
	if (window->count == MAX_LINES || window->used + line->len >= ROOM) {
		mend(window, window->count - KTI_MAX_STRETCH);
		release(window, window->count - KEPT_LINES);
	}
	copy.text = memcpy(window->bytes + window->used, line->text, line->len + 1);
	window->used += line->len + 1;
	window->lines[window->count++] = copy;
}

void kti_window_close(struct kti_window *window)
{
	release_all(window);
	free(window);
}
