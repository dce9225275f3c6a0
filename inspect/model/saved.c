#include "inspect/model/saved.h"

#include <kt/abi/stack.h>

const char kti_saved_end_note[] = "stops early: the kernel saved only the top of the stack";

static void end_at_user_mode(struct kti_stack *stack, uint64_t user_pc)
{
	for (size_t i = 1; user_pc && i < stack->frames.count; i++) {
		if (stack->frames.items[i].interrupted && stack->frames.items[i].pc == user_pc) {
			stack->frames.count = i;
			stack->note = NULL;
		}
	}
}

void kti_saved_unwind(struct kti_program *program, const struct kti_saved_stack *saved,
		      struct kti_arena *arena, struct kti_stack *stack)
{
	struct kti_memory *memory = program->memory;
	struct kti_segments copies = { .noun = "address",
				       .hole_code = KTI_EABSENT,
				       .hole_text = "is not in the top of the stack" };

	for (size_t i = 0; i < KTI_COUNT(saved->copies); i++) {
		const struct kti_stack_copy *copy = &saved->copies[i];

		if (copy->bytes.left)
			kti_segments_add(&copies, arena,
					 (struct kti_segment){ copy->address, copy->bytes.left,
							       copy->bytes.left, copy->bytes, 0,
							       0 });
	}
	kti_segments_finish(&copies);
	program->memory = &copies.memory;

	struct kti_error *err = kti_unwind(program, &saved->regs, saved->is_exact, arena, stack);

	program->memory = memory;
	if (kti_error_is(err, KTI_EABSENT))
		stack->note = kti_saved_end_note;
	kti_error_free(err);
	end_at_user_mode(stack, saved->user_pc);
}

static void set_if_known(struct kti_regs *regs, unsigned reg, uint64_t value)
{
	if (value)
		kti_regs_set(regs, reg, value);
}

static struct kti_saved_stack decode(const struct kti_arch *arch, const uint64_t *words,
				     struct kti_cursor bytes)
{
	struct kti_saved_stack saved = { .is_exact = words[KT_SAVED_FLAGS] & KT_SAVED_INTERRUPTED,
					 .user_pc = words[KT_SAVED_USER_PC] };

	saved.copies[0].address = words[KT_SAVED_SP];
	saved.copies[0].bytes = kti_take_bytes(&bytes, words[KT_SAVED_SIZES] & UINT16_MAX);
	saved.copies[1].address = words[KT_SAVED_SECOND_SP];
	saved.copies[1].bytes = kti_take_bytes(&bytes, words[KT_SAVED_SIZES] >> 16);
	kti_regs_set(&saved.regs, arch->pc, words[KT_SAVED_PC]);
	set_if_known(&saved.regs, arch->sp, words[KT_SAVED_SP]);
	set_if_known(&saved.regs, arch->fp, words[KT_SAVED_FP]);
	set_if_known(&saved.regs, arch->link, words[KT_SAVED_LINK]);
	set_if_known(&saved.regs, arch->stacking->second_sp, words[KT_SAVED_SECOND_SP]);
	return saved;
}

bool kti_add_saved_frames(struct kti_program *program, struct kti_cursor bytes,
			  struct kti_arena *arena, struct kti_stack *stack)
{
	uint64_t words[KT_SAVED_WORDS];
	struct kti_stack found = { .note = kti_no_image_note };
	size_t first = stack->frames.count;

	for (size_t i = 0; i < KTI_COUNT(words); i++)
		words[i] = kti_take(&bytes, 4);
	if (bytes.bad)
		return false;
	if (program->arch && program->arch->stacking) {
		struct kti_saved_stack saved = decode(program->arch, words, bytes);

		kti_saved_unwind(program, &saved, arena, &found);
	} else {
		*KTI_PUSH(arena, &found.frames) =
			(struct kti_frame){ .pc = words[KT_SAVED_PC], .has_pc = true };
	}
	KTI_EACH(frame, &found.frames) {
		frame->regs = NULL;
		frame->activation = NULL;
		*KTI_PUSH(arena, &stack->frames) = *frame;
	}
	if (first && found.frames.count)
		stack->frames.items[first].interrupted = true;
	stack->note = stack->note ? stack->note : found.note;
	return words[KT_SAVED_FLAGS] & KT_SAVED_USER;
}
