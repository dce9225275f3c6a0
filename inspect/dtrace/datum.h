/* A value that a script has recorded, or used as a key. */
#ifndef KTI_DATUM_H
#define KTI_DATUM_H

#include "inspect/debug/object/program.h"
#include "inspect/dtrace/script.h"

struct kti_datum {
	uint8_t type; /* a kt_value_type */
	uint64_t number;
	const char *text; /* NULL for a number. Bytes are in hex, and frames each end in "\n" */
};

typedef KTI_VECTOR(struct kti_datum) kti_data;

struct kti_decoder {
	const struct kti_script *script;
	struct kti_program *program;
	struct kti_arena *arena;
};

/* Take a value for each byte of the blob `types`. If they are not all there, `words` goes bad. */
kti_data kti_data_take(const struct kti_decoder *decoder, uint32_t types, struct kti_cursor *words);

/* An address's name, as in kernel`name+0x10; `type` says how much of that to give. */
const char *kti_address_name(const struct kti_decoder *decoder, uint64_t address, uint8_t type);

static inline bool kti_datum_is_signed(const struct kti_datum *datum)
{
	return datum->type < KT_VALUE_UNSIGNED;
}

#endif
