/* Keeps secrets off the page. docs/report.md lists what counts as one. */
#ifndef KTI_SECRETS_H
#define KTI_SECRETS_H

#include "inspect/base/map.h"
#include "inspect/command/command.h"

struct kti_secrets {
	struct kti_arena *arena;
	struct kti_map
		settings;     /* by how each begins: the boot arguments whose values are hidden */
	struct kti_map lines; /* of the log, that give init's arguments and environment */
	KTI_VECTOR(const char *) values; /* hidden wherever they stand, even with no name */
};

/* Learn the secrets in the target's boot line and log, so that each is known wherever it recurs. */
void kti_secrets_find(struct kti_secrets *secrets, struct kti_target *target,
		      struct kti_arena *arena);
void kti_secrets_free(struct kti_secrets *secrets);

/* Returns the text if it has no secret, or else a copy with "[hidden]" in place of each. */
const char *kti_secrets_hide(const struct kti_secrets *secrets, const char *text,
			     struct kti_arena *arena);
/* Hide the secrets in a whole row. This serves as a call's `censor`. */
void kti_secrets_censor(void *secrets, struct kti_value *row);

#endif
