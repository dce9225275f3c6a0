/* What a kernel's own words say went wrong. */
#ifndef KTI_MEANING_H
#define KTI_MEANING_H

#include "inspect/model/diagnosis.h"
#include "inspect/model/target.h"

struct kti_meaning {
	const char *kind; /* of a finding; a "bad_access" may be told apart by its address */
	enum kti_certainty certainty;
	const char *deed; /* what the code at fault did, as in "failed an assertion" */
	bool has_address; /* the report names the address of a bad access */
	uint64_t address;
	bool has_cpu; /* it names a CPU that is locked up, which need not be its own */
	int cpu;
};

/* A report that says nothing more has the kind "panic", "oops" or "warning". */
struct kti_meaning kti_panic_meaning(const struct kti_panic *panic);

/* The innermost frame that does not merely detect or report the trouble, or NULL. A library's
 * function, such as the allocator's, acts for its caller, and counts only if there is no other. */
const struct kti_frame *kti_panic_site(const struct kti_panic *panic, struct kti_arena *arena);

enum kti_poison {
	KTI_NO_POISON,
	KTI_FREED_POISON,
	KTI_LIST_POISON,
};

/* The well-known poison that a bad address is near. It needs no memory, so it serves logs too. */
enum kti_poison kti_poison_near(uint64_t address);

/* Whether a line of a log bears on a finding of that kind, as "list_del corruption" does. */
bool kti_line_explains(const char *text, const char *kind);
/* Whether it is only part of a report's dump of registers, frames or counters. */
bool kti_line_is_dump(const char *text);

#endif
