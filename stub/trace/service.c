/* ktinspect starts and stops the tracer, as a foreground owner. */
#include "stub/trace/tracer.h"

static struct kt_tracer *tracer_named(const char *name, size_t len)
{
	struct kt_tracer *tracer = kt_tracing.tracers;

	while (tracer && (kt_text_len(tracer->name, len + 1) != len ||
			  __builtin_memcmp(tracer->name, name, len) != 0))
		tracer = tracer->next;
	return tracer;
}

/* What the kernel has started is stopped by taking over from it, with its events kept. */
static int stop(struct kt_tracer *tracer)
{
	if (!tracer->foreground.exists) {
		tracer->foreground = tracer->background;
		tracer->foreground.exists = true;
		tracer->foreground.id = KT_OWNER_DEBUGGER;
	}
	return kt_trace_stop(tracer->instance, KT_CALLER_KERNEL, KT_OWNER_DEBUGGER);
}

static const char *obey(char *args, size_t len, struct kt_answer *answer)
{
	size_t name_len = len ? kt_text_len(args + 1, len) : 0;
	struct kt_tracer *tracer = name_len + 2 <= len ? tracer_named(args + 1, name_len) : NULL;
	struct kt_trace_session session = { .owner = KT_OWNER_DEBUGGER, .foreground = true };
	int error = KT_EINVAL;

	(void)answer;
	if (!tracer)
		return "there is no instance of that name";
	session.filter = args + name_len + 2;
	if (*args == KT_ORDER_START)
		error = kt_trace_start(tracer->instance, KT_CALLER_KERNEL, &session, NULL);
	else if (*args == KT_ORDER_STOP)
		error = stop(tracer);
	else if (*args == KT_ORDER_RELEASE)
		error = kt_trace_release(tracer->instance, KT_CALLER_KERNEL, KT_OWNER_DEBUGGER);
	return error == KT_EBUSY    ? "another owner has the instance"
	       : error == KT_EINVAL ? "the filter is bad, or too long"
				    : NULL;
}

struct kt_service kt_trace_service = {
	.name = "trace", .run = obey, .takes_locks = true, .needs_life = true
};
