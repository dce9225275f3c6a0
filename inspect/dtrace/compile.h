/* The D compiler. docs/probes.md says how much of the language it has. */
#ifndef KTI_COMPILE_H
#define KTI_COMPILE_H

#include "inspect/dtrace/catalog.h"
#include "inspect/dtrace/script.h"

struct kti_d_source {
	const char *name; /* for errors */
	const char *text;
	size_t len;
	enum kti_probe_field last_field; /* the field with which a short probe description ends */
};

struct kti_d_input {
	KTI_VECTOR(struct kti_d_source) sources; /* they make one script */
	KTI_VECTOR(const char *) options;        /* as in a pragma; these win over pragmas */
	KTI_VECTOR(const char *) arguments;      /* $1 and on */
};

/* An error names the source, the line and the column. The catalog may gain timers. */
KTI_CHECKED struct kti_error *kti_d_compile(const struct kti_d_input *input,
					    struct kti_program *program,
					    struct kti_catalog *catalog, struct kti_arena *arena,
					    struct kti_script *script);

#endif
