#include "inspect/model/target.h"

struct kti_error *kti_end_asking(struct kti_query *q, struct kti_report *report)
{
	struct kti_report *heard = q->report;
	struct kti_error *err = kti_take_error(q);

	if (!err && q->damage)
		err = kti_error(KTI_ECORRUPT, "%s", *heard->messages.items);
	if (report) {
		KTI_EACH(message, &heard->messages)
			kti_report_note(report, "%s", *message);
		report->dropped += heard->dropped;
		report->damaged |= heard->damaged;
	}
	kti_report_clear(heard);
	return err;
}
