/* An image's DWARF: types and source positions. Addresses are link-time
 * ones. Only the compilation units that a question needs are read. */
#ifndef KTI_DWARF_H
#define KTI_DWARF_H

#include "inspect/debug/image/image.h"
#include "inspect/debug/types/type.h"

struct kti_dwarf;

/* The image must outlive the reader. */
KTI_CHECKED struct kti_error *kti_dwarf_open(struct kti_image *image, struct kti_dwarf **dwarf);
void kti_dwarf_close(struct kti_dwarf *dwarf);

struct kti_type_source *kti_dwarf_types(struct kti_dwarf *dwarf);

/* Index the names of the first unit, and of those at and just before the code at an address unless
 * that is 0. Returns whether the type can now be found with no further search. KTI_VOID stands for
 * an enumerator. */
bool kti_dwarf_has_near(struct kti_dwarf *dwarf, uint64_t address, enum kti_kind kind,
			const char *name);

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

/* An argument or a local variable. Its value is lost unless it is static, constant or has a
 * location. */
struct kti_declared {
	const char *name;
	struct kti_type *type;
	const char *type_name; /* as C declares it */
	bool is_argument, is_static, is_constant;
	uint64_t number;            /* a static one's address, or a constant one's value */
	struct kti_cursor location; /* a DWARF expression */
};

struct kti_scope {
	KTI_VECTOR(struct kti_declared) variables;
	struct kti_cursor frame_base;
};

typedef KTI_VECTOR(struct kti_scope) kti_scopes;

/* The function at an address, and then each call that is inlined there, outermost first. The
 * items last as long as `dwarf`, and must not be changed. */
KTI_CHECKED struct kti_error *kti_dwarf_scopes(struct kti_dwarf *dwarf, uint64_t address,
					       kti_scopes *scopes);

/* What a call passes. Both are DWARF expressions, and `value` holds even after the call. */
struct kti_passed {
	struct kti_cursor location, value;
};

struct kti_declared_call {
	uint64_t return_address;
	bool is_tail;
	/* A direct call has the callee's name, and its entry if that is in the same unit. An
	 * indirect one may have an expression for its target. */
	const char *callee_name;
	uint64_t callee;
	struct kti_cursor target;
	KTI_VECTOR(struct kti_passed) arguments;
};

struct kti_calls {
	uint64_t entry; /* of the function that makes them; 0 if DWARF has none at the address */
	bool has_all_tail_calls;
	KTI_VECTOR(struct kti_declared_call) list;
};

/* The calls of the function at an address, with those of all that was inlined into it. The
 * items last as long as `dwarf`, and must not be changed. */
KTI_CHECKED struct kti_error *kti_dwarf_calls(struct kti_dwarf *dwarf, uint64_t address,
					      struct kti_calls *calls);

#endif
