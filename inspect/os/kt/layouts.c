/* Types from the table of layouts in a core's index, for when there is no DWARF. */
#include <string.h>

#include "inspect/os/kt/kt.h"

static struct kti_kt *kt_of(struct kti_type_source *source)
{
	return KTI_CONTAINER(source, struct kti_kt, layouts);
}

static struct kti_type *structure(struct kti_kt *kt, const char *tag)
{
	KTI_EACH(type, &kt->layout_types)
		if (!strcmp((*type)->name, tag))
			return *type;
	return NULL;
}

static struct kti_type *named_type(struct kti_kt *kt, const char *name, uint64_t size)
{
	struct kti_arena *arena = &kt->target.program.arena;
	bool is_signed = !strcmp(name, "signed");

	if (!strcmp(name, "char"))
		return kti_type_integer(arena, "char", 1, true);
	if (is_signed || !strcmp(name, "unsigned"))
		return kti_type_integer(arena,
					kti_arena_format(arena, "%sint%" PRIu64 "_t",
							 is_signed ? "" : "u", 8 * size),
					size, is_signed);
	return structure(kt, name);
}

static struct kti_type *member_type(struct kti_kt *kt, const struct kti_record_layout *row)
{
	struct kti_arena *arena = &kt->target.program.arena;
	struct kti_type *type = named_type(kt, row->type + (*row->type == '*'), row->size);

	if (*row->type == '*')
		type = kti_type_pointer(arena, type ? type : &kti_void, row->size);
	return type && row->elements ? kti_type_array(arena, type, row->elements) : type;
}

static struct kti_error *find(struct kti_type_source *source, enum kti_kind kind, const char *name,
			      struct kti_type **type)
{
	*type = kind == KTI_STRUCT ? structure(kt_of(source), name) : NULL;
	return NULL;
}

static struct kti_error *type_of(struct kti_type_source *source, const struct kti_symbol *symbol,
				 struct kti_type **type)
{
	*type = NULL;
	KTI_EACH(variable, &kt_of(source)->index.record.variables)
		if (!strcmp(variable->name, symbol->name))
			*type = structure(kt_of(source), variable->type);
	return NULL;
}

static void add_symbols(struct kti_kt *kt)
{
	struct kti_program *program = &kt->target.program;

	KTI_EACH(variable, &kt->index.record.variables) {
		const struct kti_type *type = structure(kt, variable->type);

		if (type &&
		    !kti_symtab_find(&program->kernel.symtab, variable->name, &(size_t){ 0 }))
			*KTI_PUSH(&program->arena, &program->kernel.symtab.symbols) =
				(struct kti_symbol){
					.address = variable->address,
					.size = type->size,
					.name = variable->name,
					.kind = KTI_SYMBOL_OBJECT,
					.is_global = true,
				};
	}
}

void kti_kt_use_layouts(struct kti_kt *kt)
{
	struct kti_program *program = &kt->target.program;

	KTI_EACH(row, &kt->index.record.layouts) {
		if (*row->member)
			continue;

		struct kti_type *type = KTI_NEW(&program->arena, struct kti_type);

		*type = (struct kti_type){ .kind = KTI_STRUCT,
					   .name = row->structure,
					   .size = row->size };
		*KTI_PUSH(&program->arena, &kt->layout_types) = type;
	}
	/* A member of an unknown type is left out. Only a read of that member fails. */
	KTI_EACH(row, &kt->index.record.layouts) {
		struct kti_type *owner = structure(kt, row->structure);
		struct kti_type *type = *row->member ? member_type(kt, row) : NULL;

		if (owner && type)
			*KTI_PUSH(&program->arena, &owner->members) =
				(struct kti_member){ row->member, type, 8 * (uint64_t)row->offset,
						     0 };
	}
	kt->layouts = (struct kti_type_source){ .find = find, .type_of = type_of };
	if (!program->types && kt->layout_types.count) {
		program->own_types = &kt->layouts;
		kti_program_use_types(program, &program->kernel);
		add_symbols(kt);
	}
}

/* A kernel of the small profile stores no layouts, and links only the facilities that it uses. */
static bool has_layouts(const struct kti_kt *kt)
{
	return !(kt->index.record.flags & KT_END_NO_LAYOUTS);
}

static bool is_linked(struct kti_query *q, const char *name)
{
	return kti_symtab_find(&q->program->kernel.symtab, name, &(size_t){ 0 });
}

bool kti_kt_facility(struct kti_query *q, const char *name, struct kti_object *variable)
{
	struct kti_kt *kt = kti_kt_of(q);

	if (!kt->is_core)
		kti_raise(q, KTI_EABSENT, "that is only in a core, and this is a %s",
			  kt->target.format);
	if (q->error)
		return false;
	if (kt->index.damage) {
		*variable = kti_variable(q, name);
		kti_explain(q, "%s", kt->index.damage);
		return !q->error;
	}
	if (!has_layouts(kt)) {
		if (is_linked(q, "kt_settings") && !is_linked(q, name))
			return false;
		*variable = kti_variable(q, name);
		kti_explain(q, "a core of the small profile needs the kernel's image for that");
		return !q->error;
	}
	KTI_EACH(listed, &kt->index.record.variables) {
		if (!strcmp(listed->name, name) && structure(kt, listed->type)) {
			*variable = kti_object_at(q->program, structure(kt, listed->type),
						  listed->address);
			return true;
		}
	}
	return false;
}

bool kti_kt_has(struct kti_query *q, const char *name, struct kti_object *variable)
{
	return kti_kt_of(q)->is_core && !kti_kt_of(q)->index.damage &&
	       (has_layouts(kti_kt_of(q)) || is_linked(q, name)) &&
	       kti_kt_facility(q, name, variable);
}

struct kti_object kti_kt_next(struct kti_query *q, struct kti_object object, const char *link,
			      struct kti_map *seen)
{
	struct kti_object next = kti_follow(q, object, link);

	if (next.address && !kti_map_add(seen, NULL, next.address, seen))
		kti_raise(q, KTI_ECORRUPT, "they lead back to 0x%" PRIx64, next.address);
	return q->error ? kti_object_at(q->program, &kti_void, 0) : next;
}

struct kti_object kti_kt_object_at(struct kti_query *q, const char *tag, uint64_t address)
{
	struct kti_type *type = kti_kt_of(q)->index.damage ? NULL : structure(kti_kt_of(q), tag);

	return type ? kti_object_at(q->program, type, address) : kti_struct_at(q, tag, address);
}
