/* How a panic reaches the sanitizers' reports without linking them in. */
#ifndef KT_STUB_REPORTS_H
#define KT_STUB_REPORTS_H

#include <kt/base.h>

struct kt_report_copy {
	const void *bytes;
	size_t len;
	uint32_t total;  /* how many reports there have been */
	bool is_current; /* its action has not returned, so it may be the cause */
};

typedef void kt_report_visitor(void *arg, const struct kt_report_copy *report);

/* NULL until there is a report. With the world stopped it visits the current ones, and then those
 * that were kept, which may include the same. */
extern void (*_Atomic kt_each_report)(kt_report_visitor *visit, void *arg);

#endif
