/* What the user should hear besides the answer. The front end prints it after each command. */
#ifndef KTI_REPORT_H
#define KTI_REPORT_H

#include "inspect/base/error.h"

/* A zeroed report is empty. It keeps a message once, and only the first few. */
struct kti_report {
	struct kti_arena arena;
	KTI_VECTOR(const char *) messages;
	size_t dropped;
	bool has_noted_image; /* that the kernel's is missing; clearing the report keeps this */
	bool damaged;         /* the answer is partial */
	const char
		*why_absent; /* to add when damage is memory that the dump left out; may be NULL */
};

void kti_report_note(struct kti_report *report, const char *format, ...) KTI_PRINTF(2, 3);
/* Record why part of the answer is missing, and free the error. NULL does nothing. */
void kti_report_damage(struct kti_report *report, struct kti_error *err);
void kti_report_clear(struct kti_report *report);

#endif
