/* A fast reader of .debug_info for the indexes of names and functions. It decodes only the few
 * attributes that they need, and allocates nothing for an entry; libdwarf takes five times as long.
 */
#ifndef KTI_DWARF_SKIM_H
#define KTI_DWARF_SKIM_H

#include "inspect/debug/dwarf/private.h"

#define KTI_NOT_POOLED UINT64_MAX

/* One unit, as far as it has been read. */
struct kti_skimmer {
	struct kti_dwarf *dwarf;
	struct kti_arena arena;
	struct kti_cursor rest; /* bad once the unit has proved corrupt */
	const uint8_t *header;
	size_t offset_size, address_size, reference_size;
	bool refers_outside; /* some of its entries may refer to other units */
	uint64_t language, string_base, address_base;
	KTI_VECTOR(struct kti_abbreviation) abbreviations; /* by code */
	KTI_VECTOR(struct kti_skim_step) steps;
};

struct kti_skimmed {
	uint64_t offset;
	unsigned tag;
	bool has_children, is_declaration, is_external, is_enum_class;
	bool has_code;        /* it has a low pc or ranges */
	const char *name;     /* NULL if it has none */
	uint64_t name_offset; /* in .debug_str, or KTI_NOT_POOLED */
	uint64_t sibling;     /* from the unit's header; 0 if it is not given */
	uint64_t import;      /* the entry of a supplement's unit that it imports, or 0 */
	bool has_address;     /* only for a variable, and only if that is fixed */
	uint64_t address;
};

/* Begin the unit whose header is at that offset, and read its top entry. Returns the offset of the
 * next header. The caller frees the skimmer's arena. */
uint64_t kti_skim_unit(struct kti_skimmer *skimmer, struct kti_dwarf *dwarf, uint64_t header,
		       struct kti_skimmed *top);
/* Read the next entry. False at the end of a list of children, or of the unit. */
bool kti_skim(struct kti_skimmer *skimmer, struct kti_skimmed *entry);
/* Pass over those of an entry's children that have not been read. */
void kti_skim_past(struct kti_skimmer *skimmer, const struct kti_skimmed *entry);

#endif
