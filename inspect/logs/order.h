/* Tells whether a log has its newest line first, as `journalctl -r` prints it, and keeps its lines
 * so that they can then be read the other way. */
#ifndef KTI_ORDER_H
#define KTI_ORDER_H

#include "inspect/logs/logbook.h"
#include "inspect/logs/unwrap.h"

/* Starts zeroed. */
struct kti_order {
	struct kti_votes {
		size_t forward, reverse;
	} traces, heads, times;
	struct kti_text_line last; /* without its text */
	size_t frames;             /* how many of the latest lines are frames */
	size_t frames_before_title;
	bool is_after_title;
	size_t last_header, last_thread, last_hardware; /* line numbers */

	struct kti_arena arena;
	KTI_VECTOR(struct kti_raw_line) kept;
	size_t size;
	bool is_full;    /* there was no room for later lines */
	bool is_settled; /* the log runs forwards, so no more are kept */
};

/* Count a line's evidence for either order. Lines far from any report may be left out. */
void kti_order_weigh(struct kti_order *order, const struct kti_text_line *line);
/* Keep a line for the backward pass, if that may be needed. Returns whether it was kept. */
bool kti_order_keep(struct kti_order *order, const struct kti_raw_line *line);

bool kti_order_is_reversed(const struct kti_order *order);
/* Whether some traces run one way and some the other. */
bool kti_order_is_mixed(const struct kti_order *order);
/* Reverse the kept lines, and renumber their places so that the gaps between them stay the same. */
void kti_order_reverse(struct kti_order *order);

#endif
