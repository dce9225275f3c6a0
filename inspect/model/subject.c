#include "inspect/model/subject.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/model/view.h"

const struct kti_view *kti_target_view(const struct kti_target *target, const char *name)
{
	KTI_EACH_SUBJECT(subject, target, views)
		for (const struct kti_view *const *view = (*subject)->views; *view; view++)
			if (!strcmp((*view)->name, name))
				return *view;
	return NULL;
}

const struct kti_walker *kti_target_walker(const struct kti_target *target, size_t index)
{
	KTI_EACH_SUBJECT(subject, target, walkers)
		for (const struct kti_walker *walker = (*subject)->walkers; walker->name; walker++)
			if (!index--)
				return walker;
	return NULL;
}

const struct kti_function *kti_target_function(const struct kti_target *target, size_t index)
{
	KTI_EACH_SUBJECT(subject, target, functions)
		for (const struct kti_function *each = (*subject)->functions; each->name; each++)
			if (!index--)
				return each;
	return NULL;
}

void kti_add_fact(struct kti_query *q, kti_facts *facts, const char *kind, const char *name,
		  struct kti_span span, const char *format, ...)
{
	va_list args;

	if (q->error)
		return;
	va_start(args, format);
	char *text = kti_vformat(format, args);
	va_end(args);
	*KTI_PUSH(q->arena, facts) =
		(struct kti_fact){ kind, name, span,
				   .text = kti_arena_text(q->arena, text, SIZE_MAX) };
	free(text);
}
