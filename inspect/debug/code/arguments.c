#include "inspect/debug/code/arguments.h"

#include "inspect/arch/code.h"
#include "inspect/debug/code/usage.h"
#include "inspect/debug/object/finder.h"

/* NULL unless it is certain to be that function's, and to say how it is called. A clone that gcc
 * gave other parameters has another name, and so no prototype. */
static struct kti_type *prototype_of(struct kti_program *program, const struct kti_symbol *function)
{
	struct kti_type *type = NULL;
	struct kti_place place;

	if (!program->ops->keeps_prototype(program, function) ||
	    !kti_succeeded(kti_program_find(program, function->name, &place)) || place.namesakes ||
	    !kti_succeeded(kti_find_symbol_type(program, KTI_QUICK, place, NULL, &type)) || !type ||
	    !kti_succeeded(kti_type_resolve(&type)))
		return NULL;
	/* The place for a structure that is returned may be passed first. */
	return type->kind == KTI_FUNCTION && !kti_type_is_record(type->target) ? type : NULL;
}

static bool takes_one_register(const struct kti_arch *arch, struct kti_type *type)
{
	return (kti_type_is_integer(type) || kti_type_strip(type)->kind == KTI_POINTER) &&
	       kti_type_strip(type)->size <= arch->word_size;
}

bool kti_proved_arguments(const struct kti_frame *frame, struct kti_arena *arena,
			  kti_locals *locals)
{
	if (!frame->activation || frame->inlined)
		return false;

	struct kti_program *program = frame->activation->state.program;
	const struct kti_isa *isa = program->arch->isa;

	if (!program->ops->keeps_prototype)
		return false;

	struct kti_entry_regs entry = kti_entry_regs_of(frame->activation, arena);
	struct kti_type *prototype = entry.function ? prototype_of(program, entry.function) : NULL;
	size_t before = locals->count;
	bool has_any = false, is_in_register = true;

	for (size_t i = 0; prototype && i < prototype->members.count; i++) {
		const struct kti_member *parameter = &prototype->members.items[i];
		struct kti_local local = { parameter->name ? parameter->name : "", true,
					   kti_object_at(program, parameter->type, 0),
					   .reason = "no register is proved to hold it" };

		is_in_register &= i < isa->argument_count &&
				  takes_one_register(program->arch, parameter->type);
		if (is_in_register && entry.size[isa->argument_regs[i]] >=
					      KTI_MAX(kti_type_strip(parameter->type)->size, 1)) {
			uint64_t value = entry.value[isa->argument_regs[i]];

			/* Above a bool's own byte, the register may hold anything. */
			if (kti_type_strip(parameter->type)->size == 1)
				value = (uint8_t)value;
			local.object = kti_object_value(program, parameter->type, value);
			local.reason = NULL;
			local.is_at_entry = has_any = true;
		}
		*KTI_PUSH(arena, locals) = local;
	}
	locals->count = has_any ? locals->count : before;
	return has_any;
}
