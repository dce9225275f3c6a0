/* An image's call frame information, from .debug_frame and .eh_frame. We read it ourselves because
 * libdwarf rejects a whole .debug_frame if one entry is marked as a trap's, as entry code's are. */
#ifndef KTI_CFI_TABLE_H
#define KTI_CFI_TABLE_H

#include "inspect/arch/arch.h"
#include "inspect/debug/image/image.h"

/* How to find a value in the caller's frame. */
struct kti_rule {
	enum kti_rule_kind {
		KTI_RULE_SAME,
		KTI_RULE_UNDEFINED,
		KTI_RULE_CFA,      /* the canonical frame address, plus `offset` */
		KTI_RULE_REGISTER, /* `reg`, plus `offset` */
		KTI_RULE_EXPRESSION,
	} kind;
	bool is_address; /* the result is the address of the value */
	uint64_t reg;
	uint64_t offset;
	struct kti_cursor expression;
};

struct kti_cfi_row {
	struct kti_rule cfa;
	struct kti_rule regs[KTI_MAX_REGS];
	unsigned return_reg;
	bool is_trap; /* the caller was interrupted, and made no call */
};

struct kti_cfi_table;

/* Entries that cannot be read are left out. The table lasts as long as the arena and the image. */
struct kti_cfi_table *kti_cfi_table_read(struct kti_image *image, struct kti_arena *arena);
/* The same from an .eh_frame alone. */
struct kti_cfi_table *kti_cfi_table_of(struct kti_section eh_frame, size_t word_size,
				       struct kti_arena *arena);

/* The rules at a link-time address. False if there are none, or they cannot be understood. */
bool kti_cfi_table_row(const struct kti_cfi_table *table, uint64_t address,
		       struct kti_cfi_row *row);

#endif
