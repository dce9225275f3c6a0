/* The events and the threads' names of a hosted tracer. */
#include "inspect/os/kt/hosted.h"

#include "inspect/os/kt/trace.h"

void kti_hosted_name_threads(struct kti_query *q, kti_threads *threads)
{
	kti_lanes lanes = { 0 };

	kti_hosted_enter(q);
	kti_hosted_lanes(q, &lanes);
	kti_worked(q);
	KTI_EACH(thread, threads)
		KTI_EACH(lane, &lanes)
			if (!thread->name && thread->tid == lane->tid)
				thread->name = lane->name;
	kti_hosted_leave(q);
}

void kti_hosted_trace(struct kti_query *q, struct kti_trace *trace)
{
	struct kti_kt *kt = kti_hosted_enter(q);
	struct kti_object facts;

	trace->has_no_samples = true;
	if (kti_kt_facility(q, "kt_process", &facts)) {
		const char *id = kti_read_text(q, facts, "boot_id");

		trace->boot_id = *id ? id : NULL;
		trace->has_processes = true;
	} else if (kti_kt_facility(q, "kt_linux", &facts)) {
		trace->origin = "kt";
		trace->local_lead_ns = (int64_t)kti_read(q, facts, "local_lead_ns");
		trace->knows_local_lead = !q->error;
	}
	kti_kt_trace.trace(q, trace);
	/* A trace that has opened closes the tracer itself. */
	if (trace->close)
		q->program = &kt->host->program;
	else
		kti_hosted_leave(q);
}
