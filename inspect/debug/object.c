#include "inspect/debug/object.h"

#include <stdlib.h>
#include <string.h>

#define MAX_TEXT_SIZE ((size_t)16 << 20)

void kti_fail(struct kti_error **err, struct kti_error *failure)
{
	if (*err)
		kti_error_free(failure);
	else
		*err = failure;
}

static struct kti_object nothing(struct kti_program *program)
{
	return kti_object_at(program, &kti_void, 0);
}

struct kti_object kti_object_at(struct kti_program *program, struct kti_type *type,
				uint64_t address)
{
	return (struct kti_object){ .program = program, .type = type, .address = address };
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

struct kti_object kti_object_of_symbol(struct kti_program *program, struct kti_place place,
				       struct kti_error **err)
{
	struct kti_type *type = NULL;
	uint64_t element_size = 0;

	kti_program_load_image(program, place.module);

	struct kti_type_source *types = place.module == &program->kernel ? program->types
					: place.module->dwarf ? kti_dwarf_types(place.module->dwarf)
							      : NULL;

	if (!*err && types)
		*err = types->type_of(types, place.symbol, &type);
	if (*err)
		return nothing(program);
	/* `extern int table[]` has no length, but its symbol has a size. */
	if (type && type->kind == KTI_ARRAY && type->is_incomplete && place.symbol->size &&
	    kti_succeeded(kti_type_size(type->target, &element_size)) && element_size)
		type = kti_type_array(&program->arena, type->target,
				      place.symbol->size / element_size);
	return kti_object_at(program, type ? type : &kti_void, place.symbol->address);
}

struct kti_object kti_variable(struct kti_program *program, const char *name,
			       struct kti_error **err)
{
	struct kti_place place = { &program->kernel, kti_program_symbol(program, name), 0 };

	if (!place.symbol) {
		kti_fail(err, kti_program_not_found(program, "variable", name));
		return nothing(program);
	}

	struct kti_type_source *quick = program->quick_types;
	struct kti_type *type = NULL;

	if (!*err && quick && !(*err = quick->type_of(quick, place.symbol, &type)) && type)
		return kti_object_at(program, type, place.symbol->address);

	struct kti_object object = kti_object_of_symbol(program, place, err);

	if (object.type == &kti_void)
		kti_fail(err, kti_program_not_found(program, "type for", name));
	return object;
}

struct kti_object kti_struct_at(struct kti_program *program, const char *tag, uint64_t address,
				struct kti_error **err)
{
	struct kti_type *type = NULL;

	kti_program_load(program);
	if (!*err && program->quick_types)
		*err = program->quick_types->find(program->quick_types, KTI_STRUCT, tag, &type);
	if (*err || (!type && (*err = kti_program_type(program, KTI_STRUCT, tag, &type))))
		return nothing(program);
	return kti_object_at(program, type, address);
}

uint64_t kti_constant(struct kti_program *program, const char *name, struct kti_error **err)
{
	struct kti_type *type = NULL;

	kti_program_load(program);

	struct kti_type_source *source =
		program->quick_types ? program->quick_types : program->types;

	if (!*err && source && source->enum_of && !(*err = source->enum_of(source, name, &type)) &&
	    type && !(*err = kti_type_resolve(&type)))
		KTI_EACH(entry, &type->enumerators)
			if (!strcmp(entry->name, name))
				return entry->value;
	kti_fail(err, kti_error(KTI_ENOTFOUND, "there is no enumerator %s", name));
	return 0;
}

struct kti_object kti_field(struct kti_object record, const struct kti_member *member)
{
	struct kti_object field = kti_object_at(record.program, member->type,
						record.address + member->bit_offset / 8);

	field.bit_offset = member->bit_offset % 8;
	field.bit_size = member->bit_size;
	return field;
}

static uint64_t read_bits(struct kti_object object, const struct kti_type *type,
			  struct kti_error **err)
{
	unsigned end = object.bit_offset + object.bit_size;
	bool big_endian = object.program->arch->big_endian;
	uint64_t value = 0;
	uint8_t bytes[9];

	if (object.bit_size > 64)
		*err = kti_error(KTI_EFAILED, "a bit-field of %u bits is too wide",
				 object.bit_size);
	if (*err || (*err = kti_memory_read(object.program->memory, object.address, bytes,
					    (end + 7) / 8, NULL)))
		return 0;
	for (unsigned i = 0; i < object.bit_size; i++) {
		unsigned bit = big_endian ? object.bit_offset + i : end - 1 - i;

		value = value << 1 | (bytes[bit / 8] >> (big_endian ? 7 - bit % 8 : bit % 8) & 1);
	}
	return fit(value, object.bit_size, type->is_signed);
}

static uint64_t read_scalar(struct kti_object object, struct kti_error **err)
{
	struct kti_type *type = kti_type_strip(object.type);
	uint64_t value = 0;

	if (!*err && !kti_type_is_integer(type) && type->kind != KTI_POINTER)
		*err = kti_type_error(KTI_EFAILED, "", object.type,
				      " is not an integer or a pointer");
	if (*err || (*err = kti_type_resolve(&type)))
		return 0;
	if (object.is_value)
		return object.value;
	if (object.bit_size)
		return read_bits(object, type, err);
	*err = kti_program_read_number(object.program, object.address, type->size, &value);
	return fit(value, 8 * type->size, type->is_signed);
}

struct kti_object kti_element(struct kti_object object, uint64_t index, struct kti_error **err)
{
	const struct kti_type *type = kti_type_strip(object.type);

	if (!*err && type->kind != KTI_POINTER && type->kind != KTI_ARRAY)
		*err = kti_type_error(KTI_EFAILED, "", object.type,
				      " is not a pointer or an array");
	if (*err)
		return nothing(object.program);

	struct kti_object element =
		kti_object_at(object.program, type->target,
			      type->kind == KTI_ARRAY ? object.address : read_scalar(object, err));

	if (index)
		element.address += index * kti_sizeof(element, err);
	return *err ? nothing(object.program) : element;
}

static bool is_pointer(struct kti_type *type)
{
	return kti_type_strip(type)->kind == KTI_POINTER;
}

struct kti_object kti_member(struct kti_object object, const char *path, struct kti_error **err)
{
	for (size_t len; *path && !*err; path += len + (path[len] == '.')) {
		struct kti_member member;

		len = strcspn(path, ".");
		if (is_pointer(object.type))
			object = kti_element(object, 0, err);
		if (!*err && !(*err = kti_type_member(object.type, path, len, &member)))
			object = kti_field(object, &member);
	}
	return *err ? nothing(object.program) : object;
}

bool kti_has(struct kti_object object, const char *path)
{
	struct kti_member member = { .type = object.type };

	for (size_t len; *path; path += len + (path[len] == '.')) {
		struct kti_type *type =
			is_pointer(member.type) ? kti_type_strip(member.type)->target : member.type;

		len = strcspn(path, ".");
		if (!kti_succeeded(kti_type_member(type, path, len, &member)))
			return false;
	}
	return true;
}

struct kti_object kti_follow(struct kti_object object, const char *path, struct kti_error **err)
{
	return kti_element(kti_member(object, path, err), 0, err);
}

struct kti_object kti_per_cpu(struct kti_object object, unsigned cpu, struct kti_error **err)
{
	struct kti_program *program = object.program;
	uint64_t offset = 0;

	if (*err || (*err = program->ops->percpu_offset(program, cpu, &offset)))
		return nothing(program);
	object.address += offset;
	return object;
}

uint64_t kti_sizeof(struct kti_object object, struct kti_error **err)
{
	uint64_t size = 0;

	return *err || (*err = kti_type_size(object.type, &size)) ? 0 : size;
}

uint64_t kti_read(struct kti_object object, const char *path, struct kti_error **err)
{
	return read_scalar(kti_member(object, path, err), err);
}

uint64_t kti_read_at(struct kti_program *program, uint64_t address, size_t size,
		     struct kti_error **err)
{
	uint64_t value = 0;

	if (!*err)
		*err = kti_program_read_number(program, address, size, &value);
	return value;
}

struct kti_cursor kti_read_bytes(struct kti_program *program, uint64_t address, size_t size,
				 struct kti_arena *arena, struct kti_error **err)
{
	uint8_t *bytes = *err ? NULL : kti_arena_alloc(arena, size, 1);

	if (*err || (*err = kti_memory_read(program->memory, address, bytes, size, NULL)))
		return (struct kti_cursor){ 0 };
	return (struct kti_cursor){ bytes, size, program->arch->big_endian, false };
}

const char *kti_read_string(struct kti_program *program, uint64_t address, size_t limit,
			    struct kti_arena *arena, struct kti_error **err)
{
	char *text = NULL;
	size_t len = 0;

	limit = KTI_MIN(limit, MAX_TEXT_SIZE);
	for (size_t step = 64, got; !*err && len < limit; len += got, step *= 2) {
		step = KTI_MIN(step, limit - len);
		text = kti_realloc(text, len + step);
		*err = kti_memory_read(program->memory, address + len, text + len, step, &got);
		/* Bad memory after the string's end does not matter. */
		if (memchr(text + len, '\0', got)) {
			kti_error_free(*err);
			*err = NULL;
			limit = 0;
		}
	}

	const char *result = *err ? "" : kti_arena_text(arena, text, len);

	free(text);
	return result;
}

const char *kti_read_text(struct kti_object object, const char *path, struct kti_arena *arena,
			  struct kti_error **err)
{
	object = kti_member(object, path, err);
	return kti_read_string(object.program, object.address, kti_sizeof(object, err), arena, err);
}
