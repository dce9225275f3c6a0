/* A sliding window of lines, so that each can be unwrapped and judged beside its neighbours. */
#ifndef KTI_WINDOW_H
#define KTI_WINDOW_H

#include "inspect/logs/unwrap.h"

struct kti_window_ops {
	unsigned (*find_signs)(const char *text, size_t len, void *arg);
	/* Given each line in order, unwrapped; it may change the text. `next_signs` are those of
	 * the line after. `is_near` says that a line with signs is within a report's length of it.
	 */
	void (*visit)(struct kti_raw_line *line, unsigned next_signs, bool is_near, void *arg);
};

struct kti_window *kti_window_new(const struct kti_window_ops *ops, void *arg);
/* The text is copied. Three bytes after its NUL must be readable, as they are in a copy. */
void kti_window_add(struct kti_window *window, const struct kti_raw_line *line);
/* Visit the lines that are still held, and free the window. */
void kti_window_close(struct kti_window *window);

#endif
