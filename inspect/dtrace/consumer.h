/* Turns what a script leaves in the kernel into events for the user. */
#ifndef KTI_CONSUMER_H
#define KTI_CONSUMER_H

#include "inspect/dtrace/catalog.h"
#include "inspect/dtrace/totals.h"

/* One aggregation, as it was shown. */
struct kti_shown {
	const char *name;
	const struct kti_aggregation *aggregation;
	kti_totals totals;
};

/* An event lasts only for the call that delivers it. */
struct kti_d_event {
	enum {
		KTI_D_FIRING,
		KTI_D_TOTALS, /* at the end */
		KTI_D_FAULT,
		KTI_D_DROPS,
		KTI_D_LAYOUT, /* a heading or an empty line */
	} kind;
	const char *text; /* as dtrace prints it */

	/* Of a firing or a fault. */
	unsigned cpu;
	uint32_t id;
	const char *fields[KTI_PROBE_FIELDS];
	kti_data values;
	KTI_VECTOR(struct kti_shown) shown;

	unsigned line;    /* of a fault; 0 in a predicate */
	const char *what; /* the fault, or what was dropped */
	uint64_t number;  /* a fault's address, or the count of drops */
};

struct kti_consumer {
	/* The caller fills these in, and zeroes the rest. */
	struct kti_probing probing;
	struct kti_script script;
	struct kti_error *(*deliver)(void *arg, const struct kti_d_event *event);
	void *arg;
	bool is_late; /* an earlier reader has had the aggregations' history */

	struct kti_probe_news news;
	bool has_retired; /* the kernel may now forget some entries */

	struct kti_arena arena, scratch;
	struct kti_aggregation *aggregations;
	kti_cursors cpus;
	uint64_t drops[KT_DROPS], last_firing;
	int indent;
	bool has_heading;
};

/* Deliver what is new. */
KTI_CHECKED struct kti_error *kti_consume(struct kti_consumer *consumer);
/* After the last kti_consume: deliver the aggregations that printa has not shown. */
KTI_CHECKED struct kti_error *kti_consume_totals(struct kti_consumer *consumer);
void kti_consumer_close(struct kti_consumer *consumer);

#endif
