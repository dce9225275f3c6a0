#include "inspect/base/report.h"

#include <stdlib.h>
#include <string.h>

#define MAX_MESSAGES 12

static void add(struct kti_report *report, const char *text)
{
	KTI_EACH(message, &report->messages)
		if (!strcmp(*message, text))
			return;
	if (report->messages.count == MAX_MESSAGES)
		report->dropped++;
	else
		*KTI_PUSH(&report->arena, &report->messages) =
			kti_arena_text(&report->arena, text, strlen(text));
}

void kti_report_note(struct kti_report *report, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = kti_vformat(format, args);
	va_end(args);
	add(report, text);
	free(text);
}

void kti_report_damage(struct kti_report *report, struct kti_error *err)
{
	if (!err)
		return;
	report->damaged = true;
	add(report, err->message);
	if (err->code == KTI_EABSENT && report->why_absent)
		add(report, report->why_absent);
	kti_error_free(err);
}

void kti_report_clear(struct kti_report *report)
{
	kti_arena_free(&report->arena);
	*report = (struct kti_report){ .has_noted_image = report->has_noted_image };
}
