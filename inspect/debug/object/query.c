#include "inspect/debug/object/query.h"

#include <stdlib.h>

struct kti_query kti_query_of(struct kti_program *program, struct kti_arena *arena)
{
	return (struct kti_query){ .program = program, .arena = arena, .report = program->report };
}

bool kti_check(struct kti_query *q, struct kti_error *err)
{
	kti_fail(&q->error, err);
	return !q->error;
}

void kti_raise(struct kti_query *q, enum kti_code code, const char *format, ...)
{
	va_list args;

	if (q->error)
		return;
	va_start(args, format);
	char *text = kti_vformat(format, args);
	va_end(args);
	q->error = kti_error(code, "%s", text);
	free(text);
}

static KTI_PRINTF(2, 0) void explain(struct kti_query *q, const char *format, va_list args)
{
	char *text = kti_vformat(format, args);

	q->error = kti_error_wrap(q->error, "%s", text);
	free(text);
}

static bool has_failure(const struct kti_query *q)
{
	return q->error && q->error->code != KTI_EINTERRUPTED;
}

void kti_explain(struct kti_query *q, const char *format, ...)
{
	va_list args;

	if (!has_failure(q))
		return;
	va_start(args, format);
	explain(q, format, args);
	va_end(args);
}

bool kti_survive(struct kti_query *q, const char *format, ...)
{
	va_list args;

	if (!has_failure(q))
		return !q->error;
	va_start(args, format);
	explain(q, format, args);
	va_end(args);
	q->damage++;
	if (q->program && q->program->memory && q->program->memory->is_changing &&
	    (q->error->code == KTI_ECORRUPT || q->error->code == KTI_EUNMAPPED))
		q->error = kti_error_wrap(q->error, "this probably changed while it was read");
	if (q->report)
		kti_report_damage(q->report, kti_take_error(q));
	else if (q->first_damage)
		kti_fail(q->first_damage, kti_take_error(q));
	else
		kti_error_free(kti_take_error(q));
	return false;
}

bool kti_worked(struct kti_query *q)
{
	return has_failure(q) ? kti_succeeded(kti_take_error(q)) : !q->error;
}

struct kti_error *kti_take_error(struct kti_query *q)
{
	struct kti_error *err = q->error;

	q->error = NULL;
	return err;
}
