#include "inspect/debug/object/object.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/debug/object/finder.h"

#define MAX_TEXT_SIZE ((size_t)16 << 20)
#define MAX_POINTED_TEXT 4096

static struct kti_object nothing(struct kti_program *program)
{
	return kti_object_at(program, &kti_void, 0);
}

struct kti_object kti_object_at(struct kti_program *program, struct kti_type *type,
				uint64_t address)
{
	return (struct kti_object){ .program = program, .type = type, .address = address };
}

struct kti_object kti_object_beside(struct kti_object other, struct kti_type *type,
				    uint64_t address)
{
	return kti_object_in(kti_object_at(other.program, type, address), other.memory);
}

struct kti_object kti_object_in(struct kti_object object, struct kti_memory *memory)
{
	object.memory = memory;
	return object;
}

static uint64_t fit(uint64_t value, uint64_t bits, bool is_signed)
{
	if (bits >= 64)
		return value;
	return is_signed ? kti_sign_extend(value, (unsigned)bits)
			 : value & (((uint64_t)1 << bits) - 1);
}

struct kti_object kti_object_value(struct kti_program *program, struct kti_type *type,
				   uint64_t value)
{
	const struct kti_type *real = kti_type_strip(type);

	value = real->kind == KTI_BOOL ? value != 0 : fit(value, 8 * real->size, real->is_signed);
	return (struct kti_object){
		.program = program, .type = type, .is_value = true, .value = value
	};
}

static struct kti_object object_of(struct kti_query *q, enum kti_effort effort,
				   struct kti_place place, const char *declaration)
{
	struct kti_type *type = NULL;
	uint64_t element_size = 0;

	if (q->error ||
	    !kti_check(q, kti_find_symbol_type(q->program, effort, place, declaration, &type)))
		return nothing(q->program);
	/* `extern int table[]` has no length, but its symbol has a size. */
	if (type && type->kind == KTI_ARRAY && type->is_incomplete && place.symbol->size &&
	    kti_succeeded(kti_type_size(type->target, &element_size)) && element_size)
		type = kti_type_array(&q->program->arena, type->target,
				      place.symbol->size / element_size);
	return kti_object_at(q->program, type ? type : &kti_void, place.symbol->address);
}

struct kti_object kti_object_of_symbol(struct kti_query *q, struct kti_place place)
{
	return object_of(q, KTI_EXACT, place, NULL);
}

/* A kernel that has no types at all is the cause to name. */
static void fail_to_find(struct kti_query *q, const char *what, const char *name)
{
	if (kti_check(q, kti_program_need_types(q->program)))
		kti_check(q, kti_program_not_found(q->program, what, name));
}

struct kti_object kti_global(struct kti_query *q, const char *name, const char *type)
{
	struct kti_place place = { 0 };

	if (!q->error && !kti_succeeded(kti_program_find(q->program, name, &place)) &&
	    kti_check(q, kti_check_interrupt()))
		fail_to_find(q, "variable", name);
	if (place.namesakes && !place.symbol->is_global)
		kti_raise(q, KTI_ENOTFOUND, "several variables are called %s", name);

	struct kti_object object = object_of(q, KTI_QUICK, place, type);

	if (!q->error && object.type == &kti_void && (!type || strcmp(type, "void") != 0))
		fail_to_find(q, "type for", name);
	return object;
}

struct kti_object kti_variable(struct kti_query *q, const char *name)
{
	if (!kti_program_symbol(q->program, name))
		fail_to_find(q, "variable", name);
	return kti_global(q, name, NULL);
}

struct kti_object kti_struct_at(struct kti_query *q, const char *tag, uint64_t address)
{
	struct kti_type *type = NULL;

	if (!q->error &&
	    kti_check(q, kti_find_type(q->program, KTI_QUICK, KTI_STRUCT, tag, &type)) && !type)
		fail_to_find(q, "struct", tag);
	return q->error ? nothing(q->program) : kti_object_at(q->program, type, address);
}

uint64_t kti_constant(struct kti_query *q, const char *name)
{
	struct kti_type *type = NULL;
	uint64_t value = 0;

	if (kti_check(q, kti_program_need_types(q->program)) &&
	    kti_check(q, kti_find_enumerator(q->program, KTI_QUICK, name, &type, &value)) && !type)
		kti_raise(q, KTI_ENOTFOUND, "there is no enumerator %s", name);
	return q->error ? 0 : value;
}

struct kti_object kti_field(struct kti_object record, const struct kti_member *member)
{
	struct kti_object field =
		kti_object_beside(record, member->type, record.address + member->bit_offset / 8);

	field.bit_offset = member->bit_offset % 8;
	field.bit_size = member->bit_size;
	return field;
}

static uint64_t read_number(struct kti_query *q, struct kti_object object, uint64_t offset,
			    size_t size)
{
	uint8_t bytes[8];

	if (size > sizeof(bytes))
		kti_raise(q, KTI_EFAILED, "a number of %zu bytes is too wide to compute with",
			  size);
	if (!q->error)
		q->error = kti_memory_read(kti_memory_of(object), object.address + offset, bytes,
					   size, NULL);
	return q->error ? 0 : kti_decode(bytes, size, object.program->arch->big_endian);
}

static uint64_t read_bits(struct kti_query *q, struct kti_object object,
			  const struct kti_type *type)
{
	unsigned end = object.bit_offset + object.bit_size;
	bool big_endian = object.program->arch->big_endian;
	uint64_t value = 0;
	uint8_t bytes[9];

	if (object.bit_size > 64)
		q->error = kti_error(KTI_EFAILED, "a bit-field of %u bits is too wide",
				     object.bit_size);
	if (q->error || (q->error = kti_memory_read(kti_memory_of(object), object.address, bytes,
						    (end + 7) / 8, NULL)))
		return 0;
	for (unsigned i = 0; i < object.bit_size; i++) {
		unsigned bit = big_endian ? object.bit_offset + i : end - 1 - i;

		value = value << 1 | (bytes[bit / 8] >> (big_endian ? 7 - bit % 8 : bit % 8) & 1);
	}
	return fit(value, object.bit_size, type->is_signed);
}

static uint64_t read_scalar(struct kti_query *q, struct kti_object object)
{
	struct kti_type *type = kti_type_strip(object.type);

	if (!q->error && !kti_type_is_integer(type) && type->kind != KTI_POINTER)
		q->error = kti_type_error(KTI_EFAILED, "", object.type,
					  " is not an integer or a pointer");
	if (q->error || (type->kind == KTI_ENUM && (q->error = kti_type_resolve(&type))))
		return 0;
	if (object.is_value)
		return object.value;
	if (object.bit_size)
		return read_bits(q, object, type);
	return fit(read_number(q, object, 0, type->size), 8 * type->size, type->is_signed);
}

struct kti_object kti_element(struct kti_query *q, struct kti_object object, uint64_t index)
{
	const struct kti_type *type = kti_type_strip(object.type);

	if (!q->error && type->kind != KTI_POINTER && type->kind != KTI_ARRAY)
		q->error = kti_type_error(KTI_EFAILED, "", object.type,
					  " is not a pointer or an array");
	if (q->error)
		return nothing(object.program);

	struct kti_object element = kti_object_beside(
		object, type->target,
		type->kind == KTI_ARRAY ? object.address : read_scalar(q, object));

	if (index)
		element.address += index * kti_sizeof(q, element);
	return q->error ? nothing(object.program) : element;
}

static bool is_pointer(struct kti_type *type)
{
	return kti_type_is_pointer(type);
}

struct kti_object kti_member(struct kti_query *q, struct kti_object object, const char *path)
{
	if (*path && is_pointer(object.type))
		object = kti_element(q, object, 0);
	if (q->error || !*path)
		return q->error ? nothing(object.program) : object;

	const struct kti_route *route =
		kti_route_of(&object.program->routes, object.type, path, &q->error);

	for (size_t i = 0; route && i < route->pointer_count; i++)
		object.address =
			read_number(q, object, route->pointers[i], object.program->arch->word_size);
	return !route || q->error ? nothing(object.program) : kti_field(object, &route->end);
}

bool kti_has(struct kti_object object, const char *path)
{
	struct kti_type *type =
		is_pointer(object.type) ? kti_type_strip(object.type)->target : object.type;

	return !*path || kti_route_of(&object.program->routes, type, path, NULL);
}

struct kti_object kti_follow(struct kti_query *q, struct kti_object object, const char *path)
{
	return kti_element(q, kti_member(q, object, path), 0);
}

struct kti_object kti_per_cpu(struct kti_query *q, struct kti_object object, unsigned cpu)
{
	uint64_t offset = 0;

	if (q->error || (q->error = q->program->ops->percpu_offset(q->program, cpu, &offset)))
		return nothing(q->program);
	object.address += offset;
	return object;
}

uint64_t kti_sizeof(struct kti_query *q, struct kti_object object)
{
	uint64_t size = 0;

	return q->error || (q->error = kti_type_size(object.type, &size)) ? 0 : size;
}

uint64_t kti_read(struct kti_query *q, struct kti_object object, const char *path)
{
	return read_scalar(q, kti_member(q, object, path));
}

uint64_t kti_read_at(struct kti_query *q, uint64_t address, size_t size)
{
	return read_number(q, nothing(q->program), address, size);
}

struct kti_cursor kti_read_from(struct kti_query *q, struct kti_object object, size_t size)
{
	uint8_t *bytes = q->error ? NULL : kti_arena_alloc(q->arena, size, 1);

	if (q->error ||
	    (q->error = kti_memory_read(kti_memory_of(object), object.address, bytes, size, NULL)))
		return (struct kti_cursor){ 0 };
	return (struct kti_cursor){ bytes, size, q->program->arch->big_endian, false };
}

struct kti_cursor kti_read_bytes(struct kti_query *q, uint64_t address, size_t size)
{
	return kti_read_from(q, kti_object_at(q->program, &kti_void, address), size);
}

static const char *read_string(struct kti_query *q, struct kti_memory *memory, uint64_t address,
			       size_t limit)
{
	char *text = NULL;
	size_t len = 0;

	limit = KTI_MIN(limit, MAX_TEXT_SIZE);
	for (size_t step = 64, got; !q->error && len < limit; len += got, step *= 2) {
		step = KTI_MIN(step, limit - len);
		text = kti_realloc(text, len + step);
		q->error = kti_memory_read(memory, address + len, text + len, step, &got);
		/* Bad memory after the string's end does not matter. */
		if (memchr(text + len, '\0', got)) {
			kti_error_free(q->error);
			q->error = NULL;
			limit = 0;
		}
	}

	const char *result = q->error ? "" : kti_arena_text(q->arena, text, len);

	free(text);
	return result;
}

const char *kti_read_string(struct kti_query *q, uint64_t address, size_t limit)
{
	return read_string(q, q->program->memory, address, limit);
}

const char *kti_read_text(struct kti_query *q, struct kti_object object, const char *path)
{
	object = kti_member(q, object, path);
	if (is_pointer(object.type))
		return read_string(q, kti_memory_of(object), read_scalar(q, object),
				   MAX_POINTED_TEXT);
	return read_string(q, kti_memory_of(object), object.address, kti_sizeof(q, object));
}
