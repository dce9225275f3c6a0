/* Typed objects in a program's memory. Errors are left in the query.
 *
 * A path is member names joined by dots, as in "mm.pgd", and may be "". A pointer is followed
 * before each name, and a name may have indexes. For a member that moved between kernels, give
 * alternatives: "mem[0].base|core_layout.base" is the first of the two that the type has. A path is
 * parsed only once for each type, so it is cheap in a loop. */
#ifndef KTI_OBJECT_H
#define KTI_OBJECT_H

#include "inspect/debug/object/query.h"

struct kti_object {
	struct kti_program *program;
	struct kti_memory *memory; /* its address space; NULL for the program's own */
	struct kti_type *type;
	bool is_value; /* it is `value`, and has no address */
	uint64_t value;
	uint64_t address;
	const char *text;              /* only for a string literal, whose type is void */
	unsigned bit_offset, bit_size; /* for a bit-field; the offset is under 8 */
};

typedef KTI_VECTOR(struct kti_object) kti_objects;

struct kti_object kti_object_at(struct kti_program *program, struct kti_type *type,
				uint64_t address);
/* An object in the address space of another. */
struct kti_object kti_object_beside(struct kti_object other, struct kti_type *type,
				    uint64_t address);
/* The same address and type in another space, such as a task's user memory. The object's members,
 * and all that its pointers lead to, are in that space too. */
struct kti_object kti_object_in(struct kti_object object, struct kti_memory *memory);

static inline struct kti_memory *kti_memory_of(struct kti_object object)
{
	return object.memory ? object.memory : object.program->memory;
}

/* The value is cut or extended to the type. */
struct kti_object kti_object_value(struct kti_program *program, struct kti_type *type,
				   uint64_t value);

/* The object's type is void if the debug information has none for the symbol. */
struct kti_object kti_object_of_symbol(struct kti_query *q, struct kti_place place);
/* A variable of the kernel itself whose type is known. An untyped variable is an error. */
struct kti_object kti_variable(struct kti_query *q, const char *name);
/* A variable of the kernel or of a module, with the type that the caller declares for it, as in
 * "struct list_head", "char *" or "unsigned long [3]". BTF has types only for per-CPU variables,
 * and those win. DWARF's type wins if the declared one does not exist, or is not of the symbol's
 * size; otherwise DWARF is not searched. Several statics of one name are an error. */
struct kti_object kti_global(struct kti_query *q, const char *name, const char *type);
/* A tag, like an enumerator below, is the kernel's own unless it names a module:
 * "loop::loop_device". */
struct kti_object kti_struct_at(struct kti_query *q, const char *tag, uint64_t address);

/* The value of an enumerator. */
uint64_t kti_constant(struct kti_query *q, const char *name);

struct kti_object kti_member(struct kti_query *q, struct kti_object object, const char *path);
struct kti_object kti_field(struct kti_object record, const struct kti_member *member);
/* An element of an array, or of what a pointer points to. As in C, no bound is checked. */
struct kti_object kti_element(struct kti_query *q, struct kti_object object, uint64_t index);
/* That CPU's copy of an object at a per-CPU address. */
struct kti_object kti_per_cpu(struct kti_query *q, struct kti_object object, unsigned cpu);

/* Follow the path and then the pointer that it leads to. */
struct kti_object kti_follow(struct kti_query *q, struct kti_object object, const char *path);

/* Whether the path exists in the object's type. Reads no memory. */
bool kti_has(struct kti_object object, const char *path);
uint64_t kti_sizeof(struct kti_query *q, struct kti_object object);

/* An integer, sign-extended, or a pointer. */
uint64_t kti_read(struct kti_query *q, struct kti_object object, const char *path);
/* The string in an array of char, or up to 4096 bytes of one that a pointer leads to. */
const char *kti_read_text(struct kti_query *q, struct kti_object object, const char *path);
/* `size` bytes from where the object starts, whatever its type. */
struct kti_cursor kti_read_from(struct kti_query *q, struct kti_object object, size_t size);

/* The last three read the program's own address space. */

/* An unsigned number of `size` bytes. */
uint64_t kti_read_at(struct kti_query *q, uint64_t address, size_t size);
struct kti_cursor kti_read_bytes(struct kti_query *q, uint64_t address, size_t size);
/* A string of at most `limit` bytes. */
const char *kti_read_string(struct kti_query *q, uint64_t address, size_t limit);

#endif
