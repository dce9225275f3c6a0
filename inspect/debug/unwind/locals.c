#include "inspect/debug/unwind/locals.h"

#include <string.h>

#include "inspect/debug/unwind/activation.h"

#define MAX_ASSEMBLED 256
#define ASSEMBLED_AT ((uint64_t)0x5a5 << 52) /* no machine has memory there */

/* The program's memory, and with it the bytes of one variable that were gathered from pieces. */
struct assembled {
	struct kti_memory memory, *rest;
	size_t size;
	uint8_t bytes[MAX_ASSEMBLED];
	bool is_known[MAX_ASSEMBLED];
};

static struct kti_error *read_assembled(struct kti_memory *memory, uint64_t address, void *buffer,
					size_t *len)
{
	struct assembled *self = KTI_CONTAINER(memory, struct assembled, memory);
	uint64_t at = address - ASSEMBLED_AT;

	if (at >= MAX_ASSEMBLED)
		return self->rest->read_some(self->rest, address, buffer, len);
	if (!self->is_known[at])
		return kti_error(KTI_ENOTFOUND, "partly optimised out");
	*(uint8_t *)buffer = self->bytes[at];
	*len = 1;
	return NULL;
}

/* A piece that is lost only leaves its bytes unknown. Returns whether it is known. */
static bool add_piece(struct kti_query *q, struct assembled *whole, struct kti_location where,
		      uint64_t size)
{
	uint8_t *bytes = whole->bytes + whole->size;

	if (!where.is_value && !q->error)
		kti_check(q, kti_memory_read(whole->rest, where.number, bytes, size, NULL));
	else if (size > q->program->arch->word_size)
		kti_raise(q, KTI_ENOTFOUND, "optimised out");
	if (where.is_value && !q->error)
		kti_encode(bytes, where.number, size, q->program->arch->big_endian);

	bool is_known = kti_worked(q);

	memset(whole->is_known + whole->size, is_known, size);
	whole->size += size;
	return is_known;
}

/* A variable that is in pieces, or is a structure in one register. */
static struct kti_object assemble(struct kti_query *q, const struct kti_context *context,
				  const struct kti_declared *variable)
{
	struct assembled *whole = KTI_NEW(q->arena, struct assembled);
	struct kti_object object = kti_object_at(q->program, variable->type, ASSEMBLED_AT);
	uint64_t size = kti_sizeof(q, object);
	bool has_any = false;

	*whole = (struct assembled){ { .read_some = read_assembled }, .rest = q->program->memory };
	for (struct kti_cursor code = variable->location; code.left && !code.bad && !q->error;) {
		uint64_t piece_size = size;
		struct kti_location where = kti_locate_piece(q, context, &code, &piece_size);

		if (code.bad || piece_size > MAX_ASSEMBLED - whole->size)
			break;
		has_any |= add_piece(q, whole, where, piece_size);
	}
	if (!has_any)
		kti_raise(q, KTI_ENOTFOUND, "optimised out");
	return kti_object_in(object, &whole->memory);
}

static bool is_scalar(struct kti_type *type)
{
	return kti_type_strip(type)->size <= sizeof(uint64_t) &&
	       (kti_type_is_integer(type) || kti_type_strip(type)->kind == KTI_POINTER);
}

/* After an error, only the object's type counts. */
static void evaluate(struct kti_query *q, const struct kti_context *context,
		     const struct kti_declared *variable, struct kti_local *local)
{
	struct kti_location where = { variable->number + (variable->is_static ? context->bias : 0),
				      variable->is_constant };
	struct kti_cursor rest = variable->location;
	uint64_t piece_size = 0;

	if (!variable->is_constant && !variable->is_static)
		where = kti_locate_piece(q, context, &rest, &piece_size);
	if (piece_size ||
	    (where.is_value && !variable->is_constant && !q->error && !is_scalar(variable->type))) {
		kti_worked(q);
		local->object = assemble(q, context, variable);
		if (is_scalar(variable->type))
			local->object = kti_object_value(q->program, variable->type,
							 kti_read(q, local->object, ""));
		local->is_assembled = !local->object.is_value;
		return;
	}
	if (where.is_value && !is_scalar(variable->type))
		kti_raise(q, KTI_ENOTFOUND, "it is not in memory");
	local->object = (where.is_value && !q->error ? kti_object_value : kti_object_at)(
		q->program, variable->type, where.number);
}

/* The caller may still have what it passed for an argument that the function itself has lost. */
static void ask_caller(struct kti_query *q, const struct kti_described *described,
		       const struct kti_scope *at_entry, struct kti_local *local)
{
	KTI_EACH(variable, &at_entry->variables) {
		uint64_t reg;

		if (!variable->is_argument || strcmp(variable->name, local->name) != 0 ||
		    !is_scalar(variable->type) || !kti_is_register(variable->location, &reg))
			continue;

		uint64_t value = described->context.entry_value(q, &described->context, reg);

		if (kti_worked(q))
			*local = (struct kti_local){
				local->name, true,
				kti_object_value(q->program, variable->type, value),
				.is_at_entry = true, .type_name = variable->type_name
			};
	}
}

struct kti_error *kti_frame_locals(struct kti_program *program, const struct kti_frame *frame,
				   struct kti_arena *arena, kti_locals *locals)
{
	struct kti_query q = kti_query_of(program, arena);
	const struct kti_described *described = kti_describe_activation(&q, frame->activation);

	if (!described)
		return kti_take_error(&q);
	if (frame->depth >= described->scopes.count)
		return kti_error(KTI_ENOTFOUND, "the variables of this frame are not known");

	struct kti_scope at_entry =
		frame->depth ? (struct kti_scope){ 0 } : kti_scope_at_entry(&q, described);

	KTI_EACH(variable, &described->scopes.items[frame->depth].variables) {
		struct kti_local local = { variable->name, .is_argument = variable->is_argument,
					   .type_name = variable->type_name };

		evaluate(&q, &described->context, variable, &local);
		local.reason = q.error ? kti_error_to_text(arena, kti_take_error(&q)) : NULL;
		if (local.reason && local.is_argument)
			ask_caller(&q, described, &at_entry, &local);
		*KTI_PUSH(arena, locals) = local;
	}
	return kti_take_error(&q);
}

struct kti_regs kti_frame_regs(const struct kti_frame *frame, struct kti_arena *arena)
{
	if (!frame->activation)
		return frame->regs ? *frame->regs : (struct kti_regs){ 0 };
	kti_recover_regs(frame->activation, arena);
	return frame->activation->state.regs;
}
