/* The probes that a kernel has, and the descriptions that choose among them. */
#ifndef KTI_CATALOG_H
#define KTI_CATALOG_H

#include <kt/abi/probe.h>

#include "inspect/debug/object/program.h"
#include "inspect/live/live.h"

#define KTI_KERNEL_MODULE "kernel"

enum kti_probe_field {
	KTI_PROVIDER,
	KTI_MODULE,
	KTI_FUNCTION_NAME,
	KTI_PROBE_NAME,
	KTI_PROBE_FIELDS
};

struct kti_probe {
	const char *fields[KTI_PROBE_FIELDS];
	enum kt_probe_kind kind;
	bool is_return;
	uint32_t target;
	uint64_t period_ns;
	const struct kti_symbol *symbol; /* of a function, if that is known */
};

struct kti_catalog {
	KTI_VECTOR(struct kti_probe) probes; /* an id is an index plus one */
	const char *thread_tag;              /* may be NULL */
	bool has_functions;
};

typedef KTI_VECTOR(uint32_t) kti_probe_indexes;

/* With no `live`, only the probes that every kernel has. */
KTI_CHECKED struct kti_error *kti_catalog_read(struct kti_live *live, struct kti_program *program,
					       struct kti_arena *arena,
					       struct kti_catalog *catalog);

/* Append the probes that match. A short description ends with the field `last`. Naming a timer that
 * does not exist yet adds it. */
KTI_CHECKED struct kti_error *kti_catalog_match(struct kti_catalog *catalog,
						const char *description, enum kti_probe_field last,
						struct kti_arena *arena,
						kti_probe_indexes *matches);

/* A number and a unit, as in 10ms or 97hz; with no unit, hertz. 0 if the text is no period. */
uint64_t kti_parse_period(const char *text);

#endif
