/* The D compiler. docs/probes.md says how much of the language it has. */
#ifndef KTI_COMPILE_H
#define KTI_COMPILE_H

#include "inspect/probe/catalog.h"
#include "inspect/probe/script.h"

struct kti_d_source {
	const char *name; /* for errors */
	const char *text;
	size_t len;
	enum kti_probe_field last_field; /* of a short description */
};

struct kti_d_input {
	KTI_VECTOR(struct kti_d_source) sources; /* they make one script */
	KTI_VECTOR(const char *) options;        /* as in a pragma, over which they win */
	KTI_VECTOR(const char *) arguments;      /* $1 and on */
};

/* An error names the source, the line and the column. The catalog may gain timers. */
KTI_CHECKED struct kti_error *kti_d_compile(const struct kti_d_input *input,
					    struct kti_program *program,
					    struct kti_catalog *catalog, struct kti_arena *arena,
					    struct kti_script *script);

#endif
