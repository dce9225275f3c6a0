#include "inspect/debug/types/type.h"

#include <string.h>

struct kti_type kti_void = { .kind = KTI_VOID, .name = "void" };

struct kti_type *kti_type_strip(struct kti_type *type)
{
	while (type->kind == KTI_TYPEDEF || type->kind == KTI_QUALIFIED)
		type = type->target;
	return type;
}

static struct kti_error *complete(struct kti_type **type)
{
	struct kti_type *declared = *type = kti_type_strip(*type), *defined = NULL;

	if (!declared->is_incomplete || declared->kind == KTI_ARRAY)
		return NULL;
	for (struct kti_type_source *source = declared->source;
	     source && declared->name && !defined; source = source->fallback)
		if (source->find)
			KTI_TRY(source->find(source, declared->kind, declared->name, &defined));
	if (!defined)
		return kti_type_error(KTI_ENOTFOUND, "", declared,
				      " is declared, but defined nowhere");
	*type = defined;
	return NULL;
}

static struct kti_error *load_members(struct kti_type *type)
{
	if (type->has_members_loaded || !type->source || !type->source->load_members)
		return NULL;
	KTI_TRY(type->source->load_members(type->source, type));
	type->has_members_loaded = true;
	return NULL;
}

struct kti_error *kti_type_resolve(struct kti_type **type)
{
	KTI_TRY(complete(type));
	return load_members(*type);
}

struct kti_error *kti_type_size(struct kti_type *type, uint64_t *size)
{
	uint64_t count = 1;

	for (type = kti_type_strip(type); type->kind == KTI_ARRAY;
	     type = kti_type_strip(type->target))
		if (__builtin_mul_overflow(count, type->length, &count))
			return kti_error(KTI_EFAILED, "the array is too large");
	KTI_TRY(complete(&type));
	if (type->kind == KTI_VOID || type->kind == KTI_FUNCTION)
		return kti_type_error(KTI_EFAILED, "", type, " has no size");
	if (__builtin_mul_overflow(count, type->size, size))
		return kti_error(KTI_EFAILED, "the array is too large");
	return NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static struct kti_error *find_member(struct kti_type *type, const char *name, size_t len, int depth,
				     int *budget, struct kti_member *found)
{
	if (!depth || --*budget < 0)
		return kti_type_error(KTI_ECORRUPT, "", type,
				      " contains itself, or too many unnamed types");
	KTI_TRY(kti_check_interrupt());
	KTI_TRY(kti_type_resolve(&type));
	KTI_EACH(member, &type->members) {
		if (member->name && *member->name == *name && !strncmp(member->name, name, len) &&
		    !member->name[len]) {
			*found = *member;
		} else if (!member->name && kti_type_is_record(member->type)) {
			KTI_TRY(find_member(member->type, name, len, depth - 1, budget, found));
			found->bit_offset += found->type ? member->bit_offset : 0;
		}
		if (found->type)
			break;
	}
	return NULL;
}

struct kti_error *kti_type_member(struct kti_type *type, const char *name, size_t len,
				  struct kti_member *member)
{
	*member = (struct kti_member){ 0 };
	if (kti_type_is_record(type))
		KTI_TRY(find_member(type, name, len, KTI_MAX_TYPE_DEPTH,
				    &(int){ KTI_MAX_UNNAMED_TYPES }, member));
	if (member->type)
		return NULL;

	struct kti_arena arena = { 0 };
	struct kti_error *err = kti_error(KTI_ENOTFOUND, "%s has no member %.*s",
					  kti_type_declare(&arena, type, ""), (int)len, name);

	kti_arena_free(&arena);
	return err;
}

bool kti_type_is_integer(struct kti_type *type)
{
	enum kti_kind kind = kti_type_strip(type)->kind;

	return kind == KTI_INT || kind == KTI_BOOL || kind == KTI_ENUM;
}

bool kti_type_is_pointer(struct kti_type *type)
{
	return kti_type_strip(type)->kind == KTI_POINTER;
}

bool kti_type_is_record(struct kti_type *type)
{
	enum kti_kind kind = kti_type_strip(type)->kind;

	return kind == KTI_STRUCT || kind == KTI_UNION;
}

bool kti_type_is_char(struct kti_type *type)
{
	type = kti_type_strip(type);
	return type->kind == KTI_INT && type->size == 1 && type->name &&
	       !strcmp(type->name, "char");
}

static struct kti_type *derive(struct kti_arena *arena, struct kti_type model)
{
	struct kti_type *type = KTI_NEW(arena, struct kti_type);

	*type = model;
	return type;
}

struct kti_type *kti_type_integer(struct kti_arena *arena, const char *name, uint64_t size,
				  bool is_signed)
{
	return derive(arena, (struct kti_type){ .kind = KTI_INT,
						.name = name,
						.size = size,
						.is_signed = is_signed });
}

struct kti_type *kti_type_pointer(struct kti_arena *arena, struct kti_type *target,
				  size_t word_size)
{
	return derive(arena, (struct kti_type){
				     .kind = KTI_POINTER, .size = word_size, .target = target });
}

struct kti_type *kti_type_array(struct kti_arena *arena, struct kti_type *element, uint64_t length)
{
	return derive(arena,
		      (struct kti_type){ .kind = KTI_ARRAY, .target = element, .length = length });
}

const char *kti_kind_name(enum kti_kind kind)
{
	static const char *const names[] = {
		[KTI_VOID] = "void",       [KTI_INT] = "integer",
		[KTI_BOOL] = "bool",       [KTI_FLOAT] = "float",
		[KTI_ENUM] = "enum",       [KTI_POINTER] = "pointer",
		[KTI_ARRAY] = "array",     [KTI_STRUCT] = "struct",
		[KTI_UNION] = "union",     [KTI_FUNCTION] = "function",
		[KTI_TYPEDEF] = "typedef", [KTI_QUALIFIED] = "qualified",
	};

	return names[kind];
}

static const char *declare(struct kti_arena *arena, struct kti_type *type, const char *inner,
			   int *budget);

/* NOLINTNEXTLINE(misc-no-recursion) */
static const char *parameters(struct kti_arena *arena, struct kti_type *function, int *budget)
{
	const char *list = NULL;

	if (!kti_succeeded(load_members(function)) || function->members.count > (size_t)*budget)
		return "";
	*budget -= (int)function->members.count;
	KTI_EACH(parameter, &function->members) {
		const char *next = declare(arena, parameter->type, "", budget);

		list = list ? kti_arena_format(arena, "%s, %s", list, next) : next;
	}
	if (!function->is_variadic)
		return list ? list : "void";
	return list ? kti_arena_format(arena, "%s, ...", list) : "";
}

static bool is_pointer(const struct kti_type *type)
{
	while (type->kind == KTI_QUALIFIED)
		type = type->target;
	return type->kind == KTI_POINTER;
}

/* A declarator grows outwards from the name, and the base type goes in front at the end. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static const char *declare(struct kti_arena *arena, struct kti_type *type, const char *inner,
			   int *budget)
{
	const char *qualifiers = "";

	for (; type->target && type->kind != KTI_TYPEDEF; type = type->target) {
		if ((type->kind == KTI_ARRAY || type->kind == KTI_FUNCTION) && *inner == '*')
			inner = kti_arena_format(arena, "(%s)", inner);
		if (type->kind == KTI_POINTER)
			inner = kti_arena_format(arena, "*%s", inner);
		else if (type->kind == KTI_FUNCTION)
			inner = kti_arena_format(arena, "%s(%s)", inner,
						 parameters(arena, type, budget));
		else if (type->kind == KTI_ARRAY && type->is_incomplete)
			inner = kti_arena_format(arena, "%s[]", inner);
		else if (type->kind == KTI_ARRAY)
			inner = kti_arena_format(arena, "%s[%" PRIu64 "]", inner, type->length);
		else if (is_pointer(type))
			inner = kti_arena_format(arena, "%s%s%s", type->name, *inner ? " " : "",
						 inner);
		else if (type->name && !strstr(qualifiers, type->name))
			qualifiers = kti_arena_format(arena, "%s%s ", qualifiers, type->name);
	}

	bool tagged = type->kind == KTI_STRUCT || type->kind == KTI_UNION || type->kind == KTI_ENUM;

	return kti_arena_format(arena, "%s%s%s%s%s%s", qualifiers,
				tagged ? kti_kind_name(type->kind) : "", tagged ? " " : "",
				type->name ? type->name : "{...}",
				*inner && *inner != '[' ? " " : "", inner);
}

const char *kti_type_declare(struct kti_arena *arena, struct kti_type *type, const char *variable)
{
	int parameters_in_all = 128;

	return declare(arena, type, variable, &parameters_in_all);
}

struct kti_error *kti_type_error(enum kti_code code, const char *before, struct kti_type *type,
				 const char *after)
{
	struct kti_arena arena = { 0 };
	struct kti_error *err =
		kti_error(code, "%s%s%s", before, kti_type_declare(&arena, type, ""), after);

	kti_arena_free(&arena);
	return err;
}
