/* The parts of a sample. */
#include <kt/abi/thread.h>

#include "inspect/model/saved.h"
#include "inspect/os/kt/trace.h"

static void add_arg(struct kti_arena *arena, struct kti_details *details, struct kti_argument arg)
{
	*KTI_PUSH(arena, &details->args) = arg;
}

static void add_thread(struct kti_cursor words, unsigned state, struct kti_arena *arena,
		       struct kti_details *details)
{
	uint64_t waits_for = kti_take(&words, 8);

	details->thread_name = kti_arena_text(arena, (const char *)words.at,
					      KTI_MIN(words.left, KT_THREAD_NAME_SIZE));
	add_arg(arena, details,
		(struct kti_argument){ "state", KTI_ARG_TEXT, 0, kt_thread_state_name(state) });
	if (waits_for)
		add_arg(arena, details,
			(struct kti_argument){ "waits_for", KTI_ARG_ADDRESS, waits_for, NULL });
}

static void add_stack(struct kti_kt *kt, struct kti_cursor words, unsigned flags,
		      struct kti_arena *arena, struct kti_details *details)
{
	const struct kti_arch *arch = kt->target.program.arch;
	struct kti_listed listed = { .is_exact = flags & KT_STACK_INTERRUPTED,
				     .top_address = kti_take(&words, 8) };
	struct kti_stack stack;

	kti_regs_set(&listed.regs, arch->sp, listed.top_address);
	kti_regs_set(&listed.regs, arch->fp, kti_take(&words, 8));
	listed.top =
		kti_cursor_slice(kti_take_bytes(&words, 16), 0, flags & KT_STACK_HAS_TOP ? 16 : 0);
	if (arch->link && listed.top.left)
		kti_regs_set(&listed.regs, arch->link, kti_take(&listed.top, arch->word_size));
	while (words.left >= 8)
		*KTI_PUSH(arena, &listed.pcs) = kti_take(&words, 8);
	kti_listed_unwind(&kt->target.program, &listed, arena, &stack);
	KTI_EACH(frame, &stack.frames) {
		frame->interrupted |= frame == stack.frames.items && details->stack.frames.count;
		frame->regs = NULL;
		*KTI_PUSH(arena, &details->stack.frames) = *frame;
	}
	if (flags & KT_STACK_CUT)
		details->stack.note = "a sample keeps only the innermost frames of a deep stack";
	else if (!details->stack.note)
		details->stack.note = stack.note;
	details->stack_is_cut |= flags & KT_STACK_CUT;
}

void kti_kt_describe_sample(struct kti_kt *kt, struct kti_cursor parts, struct kti_arena *arena,
			    struct kti_details *details)
{
	static const char *const counters[KT_METRICS] = { [KT_INSTRUCTIONS] = "instructions",
							  [KT_CYCLES] = "cycles",
							  [KT_ENERGY_NJ] = "energy_nj" };

	details->has_named_args = true;
	for (uint64_t header; (header = kti_take(&parts, 8));) {
		struct kti_cursor words = kti_take_bytes(&parts, 8 * (header >> 16 & UINT16_MAX));
		unsigned type = (uint8_t)header, detail = (uint8_t)(header >> 8);

		if (type == KT_PART_THREAD)
			add_thread(words, detail, arena, details);
		if (type == KT_PART_COUNTER && detail < KT_METRICS && counters[detail])
			add_arg(arena, details,
				(struct kti_argument){ counters[detail], KTI_ARG_UNSIGNED,
						       kti_take(&words, 8), NULL });
		if (type == KT_PART_KERNEL_STACK || type == KT_PART_USER_STACK)
			add_stack(kt, words, detail, arena, details);
		if (type == KT_PART_KERNEL_STACK ||
		    (type == KT_PART_SAVED_STACK &&
		     !kti_add_saved_frames(&kt->target.program, words, arena, &details->stack)))
			details->kernel_frames = details->stack.frames.count;
	}

	details->stack_is_cut |= details->stack.note == kti_saved_end_note;

	const struct kti_frame *top = details->stack.frames.items;

	details->text = !top            ? ""
			: top->function ? kti_arena_format(arena, "in %s", top->function)
					: kti_arena_format(arena, "at 0x%" PRIx64, top->pc);
}
