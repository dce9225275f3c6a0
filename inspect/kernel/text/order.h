/* Tells whether a log has its newest line first, as `journalctl -r` prints it, and keeps its lines
 * so that they can then be read the other way. */
#ifndef KTI_ORDER_H
#define KTI_ORDER_H

#include "inspect/kernel/logbook.h"
#include "inspect/kernel/text/unwrap.h"

/* A zeroed one has seen nothing. */
struct kti_order {
	struct kti_votes {
		size_t forward, reverse;
	} traces, heads, times;
	struct kti_text_line last; /* but for its text */
	size_t frames;             /* how many of the latest lines are frames */
	size_t frames_before_title;
	bool is_after_title;
	size_t last_header, last_thread, last_hardware; /* numbers of lines */

	struct kti_arena arena;
	KTI_VECTOR(struct kti_raw_line) kept;
	size_t size;
	bool is_full;    /* there was no room for later lines */
	bool is_settled; /* it runs forwards, so they were not needed */
};

/* Weigh a line, less its prefixes. Lines far from any report may be left out. */
void kti_order_weigh(struct kti_order *order, const struct kti_text_line *line);
/* Returns whether it was kept. */
bool kti_order_keep(struct kti_order *order, const struct kti_raw_line *line);

bool kti_order_is_reversed(const struct kti_order *order);
/* Whether some traces run one way and some the other. */
bool kti_order_is_mixed(const struct kti_order *order);
/* Put the kept lines in the opposite order, with places that rise by the same steps. */
void kti_order_reverse(struct kti_order *order);

#endif
