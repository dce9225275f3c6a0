/* The program headers of an ELF file of which only the start is at hand. */
#ifndef KTI_HEADERS_H
#define KTI_HEADERS_H

#include "inspect/arch/arch.h"

struct kti_program_header {
	uint32_t type, flags;  /* PT_LOAD, PF_X and the like */
	uint64_t offset, size; /* in the file */
	uint64_t address;
};

typedef KTI_VECTOR(struct kti_program_header) kti_program_headers;

/* None unless the bytes begin an ELF file of that architecture. */
kti_program_headers kti_read_program_headers(struct kti_cursor start, const struct kti_arch *arch,
					     struct kti_arena *arena);

/* The loaded segment that has a link-time address, or NULL. */
const struct kti_program_header *kti_segment_at(const kti_program_headers *headers,
						uint64_t address);

#endif
