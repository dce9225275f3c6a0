/* What a sanitizer found, beyond the message and the stack of its report. */
#ifndef KTI_FINDING_H
#define KTI_FINDING_H

#include "inspect/debug/unwind/unwind.h"

/* An allocation or a free. */
struct kti_deed {
	bool is_known;
	uint64_t tid; /* 0 if there was no thread */
	struct kti_stack stack;
};

struct kti_finding_operand {
	const char *value, *type;
};

/* Each of the inner structs is absent if its first member is NULL or empty. */
struct kti_finding {
	const char *kind;
	struct {
		const char *type; /* "read", "write" or "free" */
		uint64_t pointer, size;
		uint64_t address, first_bad; /* with no tag */
	} access;
	struct {
		const char *kind; /* "live", "freed", "global" or "local" */
		const char *name; /* for a live or freed object, that of its heap */
		struct kti_span span;
	} object;
	struct kti_deed allocated, freed;
	struct {
		struct kti_cursor bytes;
		uint64_t address, granule;
		bool has_tags;
	} shadow;
	const char *file;
	unsigned line, column;
	KTI_VECTOR(struct kti_finding_operand) operands;
};

/* What a byte of shadow means, for people; NULL unless it is one of libkt's kinds of poison. */
const char *kti_poison_name(uint8_t value);

#endif
