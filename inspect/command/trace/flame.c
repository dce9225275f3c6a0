/* A flame graph: callers below, and each box as wide as its share of the samples. */
#include <stdlib.h>
#include <string.h>

#include "inspect/command/trace/profile.h"

#define WIDTH 1200
#define MARGIN 10
#define HEADING 36
#define ROW 17
#define LETTER 7.3                /* in the width of a box */
#define MOST_BOXES_IN_A_ROW 10000 /* a narrower one cannot be seen, and only swells the file */

struct box {
	const char *name; /* not ended by a NUL */
	size_t len;
	size_t depth, start, count;
	bool is_user;
};

typedef KTI_VECTOR(struct box) boxes;

/* A ';' sorts first, so that the stacks through one box are neighbours. */
static int by_path(const void *left, const void *right)
{
	const char *a = (*(struct kti_hot_stack *const *)left)->folded;
	const char *b = (*(struct kti_hot_stack *const *)right)->folded;

	for (; *a && *a == *b; a++)
		b++;
	return KTI_COMPARE(*a == ';' ? 1 : *a, *b == ';' ? 1 : *b);
}

/* Returns the depth of the deepest stack. The first box is that of all samples. */
static size_t lay_out(const kti_hot_stacks *stacks, struct kti_arena *arena, boxes *all)
{
	KTI_VECTOR(size_t) open = { 0 };
	size_t deepest = 0;

	*KTI_PUSH(arena, all) = (struct box){ .name = "all", .len = 3 };
	KTI_EACH(each, stacks) {
		const struct kti_hot_stack *hot = *each;
		size_t depth = 0, frames = 1;

		for (const char *at = hot->folded; *at; at++)
			frames += *at == ';';
		for (const char *at = hot->folded; depth < frames; depth++) {
			size_t len = strcspn(at, ";");
			const struct box *last =
				depth < open.count ? &all->items[open.items[depth]] : NULL;

			if (!last || last->len != len || memcmp(last->name, at, len) != 0) {
				open.count = depth;
				*KTI_PUSH(arena, &open) = all->count;
				*KTI_PUSH(arena, all) = (struct box){
					at,        len,
					depth + 1, all->items->count,
					0,         frames - depth > hot->kernel_frames
				};
			}
			all->items[open.items[depth]].count += hot->count;
			at += len + (at[len] == ';');
		}
		open.count = frames;
		all->items->count += hot->count;
		deepest = KTI_MAX(deepest, frames);
	}
	return deepest;
}

static void put_text(FILE *file, const char *text, size_t len)
{
	for (; len--; text++) {
		if (strchr("<>&\"", *text))
			fprintf(file, "&#%d;", *text);
		else
			fputc(*text >= ' ' && *text <= '~' ? *text : '?', file);
	}
}

static void put_box(FILE *file, const struct box *box, size_t total, size_t height)
{
	double scale = (WIDTH - 2.0 * MARGIN) / (double)total, width = (double)box->count * scale;
	double x = MARGIN + (double)box->start * scale;
	size_t y = height - MARGIN - (box->depth + 1) * ROW, room = (size_t)(width / LETTER);
	unsigned shade = 0;

	for (size_t i = 0; i < box->len; i++)
		shade = (shade * 31 + (unsigned char)box->name[i]) % 61;
	/* The report's script zooms by these sample counts, which are exact where the width is not.
	 */
	fprintf(file, "<g data-start=\"%zu\" data-count=\"%zu\"><title>", box->start, box->count);
	put_text(file, box->name, box->len);
	fprintf(file, " (%zu samples, %.1f%%)</title>", box->count,
		100.0 * (double)box->count / (double)total);
	fprintf(file,
		"<rect x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\" fill=\"#%02x%02x%02x\"/>",
		x, y, width, ROW, box->is_user ? 120 + shade : 245, 150 + shade + 20 * box->is_user,
		box->is_user ? 235 : 60 + shade);
	if (room >= 4) {
		fprintf(file, "<text x=\"%.2f\" y=\"%zu\">", x + 3, y + ROW - 4);
		put_text(file, box->name, box->len < room ? box->len : room - 3);
		fprintf(file, "%s</text>", box->len < room ? "" : "..");
	}
	fputs("</g>\n", file);
}

void kti_write_flame_graph(FILE *file, const kti_hot_stacks *stacks, const char *title)
{
	struct kti_arena arena = { 0 };
	kti_hot_stacks sorted = { 0 };
	boxes all = { 0 };

	KTI_EACH(hot, stacks)
		*KTI_PUSH(&arena, &sorted) = *hot;
	KTI_SORT(&sorted, by_path);

	size_t height = HEADING + (lay_out(&sorted, &arena, &all) + 1) * ROW + MARGIN;
	size_t total = all.items->count;

	fprintf(file,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" viewBox=\"0 0 %d %zu\""
		" font-family=\"monospace\" font-size=\"12\">\n"
		"<style>g rect { stroke: white; stroke-width: 0.5 } g:hover rect { stroke: black }</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
		"<text x=\"%d\" y=\"22\" font-size=\"14\">",
		WIDTH, height, WIDTH, height, MARGIN);
	if (title)
		put_text(file, title, strlen(title));
	fprintf(file, "%s%zu samples. The kernel is orange, and user mode blue.</text>\n",
		title ? ": " : "", total);
	for (size_t i = 0; total && i < all.count; i++)
		if (all.items[i].count * MOST_BOXES_IN_A_ROW >= total)
			put_box(file, &all.items[i], total, height);
	fputs("</svg>\n", file);
	kti_arena_free(&arena);
}
