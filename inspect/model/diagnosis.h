/* What `why` prints: findings about a crash or a machine, each with its evidence. */
#ifndef KTI_DIAGNOSIS_H
#define KTI_DIAGNOSIS_H

#include "inspect/base/alloc.h"

enum kti_certainty {
	KTI_LIKELY,
	KTI_PROVED, /* the dump allows no other reading */
};

typedef KTI_VECTOR(const char *) kti_phrases;

/* One finding. */
struct kti_diagnosis {
	const char *kind; /* docs/why.md lists them */
	enum kti_certainty certainty;
	const char *text;
	kti_phrases evidence; /* the most telling first */
	kti_phrases next;     /* commands that show more */
	struct kti_arena *arena;
};

typedef KTI_VECTOR(struct kti_diagnosis *) kti_diagnoses;

/* Append a finding, whose text is given by the format. It lasts as long as the arena. */
struct kti_diagnosis *kti_add_diagnosis(struct kti_arena *arena, kti_diagnoses *all,
					const char *kind, enum kti_certainty certainty,
					const char *format, ...) KTI_PRINTF(5, 6);

/* Neither repeats what the finding already has. */
void kti_add_evidence(struct kti_diagnosis *diagnosis, const char *format, ...) KTI_PRINTF(2, 3);
void kti_add_next(struct kti_diagnosis *diagnosis, const char *format, ...) KTI_PRINTF(2, 3);

/* The first finding of that kind, or NULL. */
struct kti_diagnosis *kti_diagnosis_of_kind(const kti_diagnoses *all, const char *kind);

#endif
