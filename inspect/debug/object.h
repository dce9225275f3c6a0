/* Typed objects in a program's memory.
 *
 * These functions share one error, as the reads of a cursor do: once *err is set they do nothing,
 * and yield 0, "" or an object of type void. So a caller chains them and checks once.
 *
 * A path is member names joined by dots, and may be "". A pointer is followed before each name. */
#ifndef KTI_OBJECT_H
#define KTI_OBJECT_H

#include "inspect/debug/program.h"

struct kti_object {
	struct kti_program *program;
	struct kti_type *type;
	bool is_value; /* it is `value`, and has no address */
	uint64_t value;
	uint64_t address;
	const char *text;              /* only for a string literal, whose type is void */
	unsigned bit_offset, bit_size; /* for a bit-field; the offset is under 8 */
};

struct kti_object kti_object_at(struct kti_program *program, struct kti_type *type,
				uint64_t address);
/* The value is cut or extended to the type. */
struct kti_object kti_object_value(struct kti_program *program, struct kti_type *type,
				   uint64_t value);

/* Its type is void if the debug information has none. */
struct kti_object kti_object_of_symbol(struct kti_program *program, struct kti_place place,
				       struct kti_error **err);
/* A variable of the kernel itself. One that has no type is an error. */
struct kti_object kti_variable(struct kti_program *program, const char *name,
			       struct kti_error **err);
struct kti_object kti_struct_at(struct kti_program *program, const char *tag, uint64_t address,
				struct kti_error **err);

/* The value of an enumerator. */
uint64_t kti_constant(struct kti_program *program, const char *name, struct kti_error **err);

struct kti_object kti_member(struct kti_object object, const char *path, struct kti_error **err);
struct kti_object kti_field(struct kti_object record, const struct kti_member *member);
/* Of an array or a pointer. As in C, no bound is checked. */
struct kti_object kti_element(struct kti_object object, uint64_t index, struct kti_error **err);
/* That CPU's copy of an object at a per-CPU address. */
struct kti_object kti_per_cpu(struct kti_object object, unsigned cpu, struct kti_error **err);

/* Follow the path and then the pointer that it leads to. */
struct kti_object kti_follow(struct kti_object object, const char *path, struct kti_error **err);

/* Whether the path exists in the object's type. Reads no memory. */
bool kti_has(struct kti_object object, const char *path);
uint64_t kti_sizeof(struct kti_object object, struct kti_error **err);

/* An integer, sign-extended, or a pointer. */
uint64_t kti_read(struct kti_object object, const char *path, struct kti_error **err);
/* An unsigned number of `size` bytes at an address. */
uint64_t kti_read_at(struct kti_program *program, uint64_t address, size_t size,
		     struct kti_error **err);
struct kti_cursor kti_read_bytes(struct kti_program *program, uint64_t address, size_t size,
				 struct kti_arena *arena, struct kti_error **err);
/* The string in an array of char. */
const char *kti_read_text(struct kti_object object, const char *path, struct kti_arena *arena,
			  struct kti_error **err);
/* The string at an address, of at most `limit` bytes. */
const char *kti_read_string(struct kti_program *program, uint64_t address, size_t limit,
			    struct kti_arena *arena, struct kti_error **err);

/* Set *err unless it is set already. */
void kti_fail(struct kti_error **err, struct kti_error *failure);

#endif
