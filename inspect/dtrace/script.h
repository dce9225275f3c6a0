/* A compiled script, as the compiler makes it and as the kernel holds it. */
#ifndef KTI_SCRIPT_H
#define KTI_SCRIPT_H

#include <kt/abi/probe.h>

#include "inspect/base/cursor.h"
#include "inspect/base/error.h"

struct kti_script {
	struct kt_script header;
	KTI_VECTOR(struct kt_script_family) families;
	KTI_VECTOR(struct kt_script_probe) probes;
	KTI_VECTOR(uint32_t) enablings;
	KTI_VECTOR(struct kt_script_clause) clauses;
	KTI_VECTOR(struct kt_script_action) actions;
	KTI_VECTOR(struct kt_script_map) maps;
	KTI_VECTOR(uint8_t) code, constants;
};

struct kti_cursor kti_script_encode(const struct kti_script *script, bool big_endian,
				    struct kti_arena *arena);

/* After success, each index in its tables is within the table that it is for. */
KTI_CHECKED struct kti_error *kti_script_decode(struct kti_cursor bytes, struct kti_arena *arena,
						struct kti_script *script);

/* A constant blob; as much of it as there is. */
struct kti_cursor kti_script_bytes(const struct kti_script *script, uint64_t blob);
const char *kti_script_text(const struct kti_script *script, uint64_t blob,
			    struct kti_arena *arena);

#endif
