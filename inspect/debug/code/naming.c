#include "inspect/debug/code/naming.h"

#include <dwarf.h>
#include <limits.h>

static bool is_in_register(struct kti_cursor location, int reg)
{
	return location.left == 1 && reg <= DW_OP_reg31 - DW_OP_reg0 &&
	       *location.at == DW_OP_reg0 + reg;
}

/* The one member that has the byte at `offset`. NULL in a union, whose members all have it. */
static const struct kti_member *member_at(const struct kti_type *record, uint64_t offset)
{
	const struct kti_member *found = NULL;

	KTI_EACH(member, &record->members) {
		uint64_t size = 0;

		if (!kti_succeeded(kti_type_size(member->type, &size)) ||
		    offset - member->bit_offset / CHAR_BIT >= size)
			continue;
		if (found || member->bit_size)
			return NULL;
		found = member;
	}
	return found;
}

/* The innermost part of *pointer that surely has the byte at `offset`, or NULL. */
static const char *part_at(const char *pointer, struct kti_type *type, uint64_t offset,
			   struct kti_arena *arena)
{
	const char *path = NULL;

	for (int depth = 0; depth < KTI_MAX_TYPE_DEPTH && kti_succeeded(kti_type_resolve(&type));
	     depth++) {
		const struct kti_member *member =
			kti_type_is_record(type) ? member_at(type, offset) : NULL;
		uint64_t size = 0;

		if (member) {
			if (member->name)
				path = kti_arena_format(arena, "%s%s%s", path ? path : pointer,
							path ? "." : "->", member->name);
			offset -= member->bit_offset / CHAR_BIT;
			type = member->type;
		} else if (path && type->kind == KTI_ARRAY &&
			   kti_succeeded(kti_type_size(type->target, &size)) && size) {
			path = kti_arena_format(arena, "%s[%" PRIu64 "]", path, offset / size);
			offset %= size;
			type = type->target;
		} else if (!depth && !offset &&
			   (type->kind == KTI_POINTER || kti_type_is_integer(type))) {
			return kti_arena_format(arena, "*%s", pointer);
		} else {
			break;
		}
	}
	return path;
}

struct kti_named_access kti_name_access(struct kti_program *program,
					const struct kti_instruction *instruction,
					const struct kti_access *access, struct kti_arena *arena)
{
	const struct kti_frame *place = &instruction->place;
	const struct kti_module *module =
		place->file ? kti_known_code(program, place->pc).module : NULL;
	struct kti_named_access named = { 0 };
	kti_scopes scopes = { 0 };

	if (!module || !module->dwarf || access->is_partial || access->base == KTI_NO_REG ||
	    access->index != KTI_NO_REG || access->displacement < 0 ||
	    !kti_succeeded(kti_dwarf_scopes(module->dwarf, place->pc - module->bias, &scopes)))
		return named;

	/* An inlined helper's `*v` says less than its caller's `conn->count`, so the outermost
	 * wins, and a member wins over a plain dereference. */
	KTI_EACH(scope, &scopes) {
		KTI_EACH(variable, &scope->variables) {
			struct kti_type *type =
				variable->type ? kti_type_strip(variable->type) : NULL;

			if (!variable->name || !type || type->kind != KTI_POINTER ||
			    !is_in_register(variable->location, access->base))
				continue;

			const char *part = part_at(variable->name, type->target,
						   (uint64_t)access->displacement, arena);

			if (part &&
			    (!named.expression || (*named.expression == '*' && *part != '*')))
				named = (struct kti_named_access){ part, variable->name };
		}
	}
	return named;
}
