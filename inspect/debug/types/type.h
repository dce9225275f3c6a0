/* C types, whatever their source. A type lasts as long as its source. */
#ifndef KTI_TYPE_H
#define KTI_TYPE_H

#include "inspect/base/error.h"
#include "inspect/debug/symbols/symtab.h"

/* No sound type nests deeper than this. */
#define KTI_MAX_TYPE_DEPTH 100
/* The most unnamed types in one type. A few damaged ones that share parts could stand for billions.
 */
#define KTI_MAX_UNNAMED_TYPES 4096

enum kti_kind {
	KTI_VOID,
	KTI_INT,
	KTI_BOOL,
	KTI_FLOAT,
	KTI_ENUM,
	KTI_POINTER,
	KTI_ARRAY,
	KTI_STRUCT,
	KTI_UNION,
	KTI_FUNCTION,
	KTI_TYPEDEF,
	KTI_QUALIFIED, /* its name is the qualifier */
};

struct kti_member {
	const char *name; /* NULL if it is anonymous */
	struct kti_type *type;
	uint64_t bit_offset;
	unsigned bit_size; /* 0 unless it is a bit-field */
};

struct kti_enumerator {
	const char *name;
	uint64_t value; /* sign-extended if the enum is signed */
};

struct kti_type {
	enum kti_kind kind;
	bool is_signed;
	bool is_incomplete; /* a mere declaration, or an array of unknown length */
	bool is_variadic;
	bool has_members_loaded; /* from `source` */
	const char *name;        /* without "struct"; NULL if it has none */
	uint64_t size;           /* use kti_type_size for arrays, typedefs and qualified types */
	struct kti_type *target; /* what it points to, holds, returns, names or qualifies */
	uint64_t length;

	/* Empty until kti_type_resolve. A function's members are its parameters. */
	KTI_VECTOR(struct kti_member) members;
	KTI_VECTOR(struct kti_enumerator) enumerators;

	/* For a record, an enum or a function whose members are loaded on demand; else NULL. */
	struct kti_type_source *source;
	uint64_t id; /* the source's own */
};

/* Each look-up succeeds with *type set to NULL if there is no such name. */
struct kti_type_source {
	/* `kind` is KTI_STRUCT, KTI_UNION, KTI_ENUM or KTI_TYPEDEF. Finds only definitions.
	 * NULL in a source that is only reached through its own types. */
	struct kti_error *(*find)(struct kti_type_source *source, enum kti_kind kind,
				  const char *name, struct kti_type **type);
	struct kti_error *(*type_of)(struct kti_type_source *source,
				     const struct kti_symbol *symbol, struct kti_type **type);
	/* These two may be NULL. */
	struct kti_error *(*enum_of)(struct kti_type_source *source, const char *enumerator,
				     struct kti_type **type);
	struct kti_error *(*load_members)(struct kti_type_source *source, struct kti_type *type);
	/* Where to seek a type that this source only declares, or NULL. */
	struct kti_type_source *fallback;
};

extern struct kti_type kti_void;

/* Look through typedefs and qualifiers. */
struct kti_type *kti_type_strip(struct kti_type *type);

/* Strip a type, swap a declaration for its definition, and load its members. */
KTI_CHECKED struct kti_error *kti_type_resolve(struct kti_type **type);

KTI_CHECKED struct kti_error *kti_type_size(struct kti_type *type, uint64_t *size);

/* Find a member, also within anonymous ones. Fails with KTI_ENOTFOUND, naming it and the type. */
KTI_CHECKED struct kti_error *kti_type_member(struct kti_type *type, const char *name, size_t len,
					      struct kti_member *member);

/* Whether a type is, under any typedefs, an integer, a bool or an enum. */
bool kti_type_is_integer(struct kti_type *type);
bool kti_type_is_pointer(struct kti_type *type);
bool kti_type_is_record(struct kti_type *type);
/* Whether a type is plain char, the only kind that stands for text. */
bool kti_type_is_char(struct kti_type *type);

struct kti_type *kti_type_integer(struct kti_arena *arena, const char *name, uint64_t size,
				  bool is_signed);
struct kti_type *kti_type_pointer(struct kti_arena *arena, struct kti_type *target,
				  size_t word_size);
struct kti_type *kti_type_array(struct kti_arena *arena, struct kti_type *element, uint64_t length);

/* The declaration of `variable` in C. With "" the result is the type's name. */
const char *kti_type_declare(struct kti_arena *arena, struct kti_type *type, const char *variable);
const char *kti_kind_name(enum kti_kind kind);

/* An error whose message has the name of the type in the middle. */
KTI_CHECKED struct kti_error *kti_type_error(enum kti_code code, const char *before,
					     struct kti_type *type, const char *after);

#endif
