#include "inspect/model/diagnosis.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

KTI_PRINTF(2, 0)
static const char *text_of(struct kti_arena *arena, const char *format, va_list args)
{
	char *text = kti_vformat(format, args);
	const char *copy = kti_arena_text(arena, text, SIZE_MAX);

	free(text);
	return copy;
}

static void add_once(struct kti_arena *arena, kti_phrases *phrases, const char *text)
{
	KTI_EACH(phrase, phrases)
		if (!strcmp(*phrase, text))
			return;
	*KTI_PUSH(arena, phrases) = text;
}

struct kti_diagnosis *kti_add_diagnosis(struct kti_arena *arena, kti_diagnoses *all,
					const char *kind, enum kti_certainty certainty,
					const char *format, ...)
{
	struct kti_diagnosis *diagnosis = KTI_NEW(arena, struct kti_diagnosis);
	va_list args;

	va_start(args, format);
	*diagnosis = (struct kti_diagnosis){ kind, certainty, text_of(arena, format, args),
					     .arena = arena };
	va_end(args);
	return *KTI_PUSH(arena, all) = diagnosis;
}

void kti_add_evidence(struct kti_diagnosis *diagnosis, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_once(diagnosis->arena, &diagnosis->evidence, text_of(diagnosis->arena, format, args));
	va_end(args);
}

void kti_add_next(struct kti_diagnosis *diagnosis, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_once(diagnosis->arena, &diagnosis->next, text_of(diagnosis->arena, format, args));
	va_end(args);
}

struct kti_diagnosis *kti_diagnosis_of_kind(const kti_diagnoses *all, const char *kind)
{
	KTI_EACH(diagnosis, all)
		if (!strcmp((*diagnosis)->kind, kind))
			return *diagnosis;
	return NULL;
}
