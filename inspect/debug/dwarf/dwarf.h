/* An image's DWARF: types and source positions. Addresses are link-time
 * ones. Only the compilation units that a question needs are read. */
#ifndef KTI_DWARF_H
#define KTI_DWARF_H

#include "inspect/debug/image.h"
#include "inspect/debug/type.h"

struct kti_dwarf;

/* The image must outlive it. */
KTI_CHECKED struct kti_error *kti_dwarf_open(struct kti_image *image, struct kti_dwarf **dwarf);
void kti_dwarf_close(struct kti_dwarf *dwarf);

struct kti_type_source *kti_dwarf_types(struct kti_dwarf *dwarf);

/* Look for names in the unit that has this code before searching all the others. */
KTI_CHECKED struct kti_error *kti_dwarf_prefer(struct kti_dwarf *dwarf, uint64_t address);

/* Call `visit` with the name of each type of that kind. This reads every unit. */
KTI_CHECKED struct kti_error *kti_dwarf_type_names(struct kti_dwarf *dwarf, enum kti_kind kind,
						   void (*visit)(const char *name, void *arg),
						   void *arg);

struct kti_position {
	const char *function; /* the DWARF name, or NULL */
	const char *file;     /* NULL if it is not known */
	unsigned line;
};

/* Innermost first; all but the last were inlined into the next. Empty if DWARF has nothing. */
typedef KTI_VECTOR(struct kti_position) kti_positions;

/* The result lasts as long as `dwarf`. */
KTI_CHECKED struct kti_error *kti_dwarf_positions(struct kti_dwarf *dwarf, uint64_t address,
						  const kti_positions **positions);

struct kti_source_row {
	uint64_t address;
	const char *file; /* NULL for code that belongs to no line */
	unsigned line;
};

struct kti_source {
	const char *producer, *folder; /* the compiler, and where it ran; each may be NULL */
	KTI_VECTOR(struct kti_source_row) rows;
};

/* The rows of the line table that start within one function's code, in order. */
KTI_CHECKED struct kti_error *kti_dwarf_source(struct kti_dwarf *dwarf, uint64_t start,
					       uint64_t size, struct kti_arena *arena,
					       struct kti_source *source);

/* An argument or a local variable. It is gone unless it is static, constant or has a location. */
struct kti_declared {
	const char *name;
	struct kti_type *type;
	bool is_argument, is_static, is_constant;
	uint64_t number;            /* a static one's address, or a constant one's value */
	struct kti_cursor location; /* a DWARF expression */
};

struct kti_scope {
	KTI_VECTOR(struct kti_declared) variables;
	struct kti_cursor frame_base;
};

typedef KTI_VECTOR(struct kti_scope) kti_scopes;

/* The function at an address, and then each call that is inlined there, outermost first. */
KTI_CHECKED struct kti_error *kti_dwarf_scopes(struct kti_dwarf *dwarf, uint64_t address,
					       struct kti_arena *arena, kti_scopes *scopes);

#endif
