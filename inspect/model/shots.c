/* libkt's corpses, which come both in its cores and in files of their own. */
#include "inspect/model/shots.h"

#include "inspect/model/listed.h"
#include "inspect/model/saved.h"

static const char *text_of(struct kti_cursor bytes, struct kti_arena *arena)
{
	return kti_arena_text(arena, (const char *)bytes.at, bytes.left);
}

bool kti_libkt_corpse(struct kti_program *program, struct kti_cursor rest, struct kti_arena *arena,
		      struct kti_corpse *corpse)
{
	const struct kti_arch *arch = program->arch;
	struct kti_listed listed = { .is_exact = true };
	struct kti_kcdata_item item;
	uint64_t flags = 0;

	*corpse = (struct kti_corpse){ rest,        KTI_UNKNOWN, KTI_UNKNOWN,
				       KTI_UNKNOWN, KTI_UNKNOWN, .task = NULL };
	if (!kti_kcdata_take(&rest, &item) || item.type != KT_KCDATA_CORPSE)
		return false;
	while (kti_kcdata_take(&rest, &item)) {
		struct kti_cursor *in = &item.payload;

		switch (item.type) {
		case KT_KCDATA_TIME:
			corpse->time_ns = (int64_t)kti_take(in, 8);
			break;
		case KT_KCDATA_PID:
			corpse->pid = (int64_t)kti_take(in, 4);
			break;
		case KT_KCDATA_CRASHED_TID:
			corpse->tid = (int64_t)kti_take(in, 8);
			break;
		case KT_KCDATA_TASK_NAME:
			corpse->task = text_of(*in, arena);
			break;
		case KT_KCDATA_THREAD_NAME:
			corpse->name = text_of(*in, arena);
			break;
		case KT_KCDATA_PLACE:
			corpse->cpu = (int)kti_take(in, 4);
			flags = kti_take(in, 4);
			break;
		case KT_KCDATA_FAULT:
			listed.top = kti_take_bytes(in, KT_FAULT_TOP_SIZE);
			corpse->reason = text_of(kti_take_bytes(in, KT_FAULT_REASON_SIZE), arena);
			break;
		case KT_KCDATA_REGS:
			for (unsigned reg = 0; reg < arch->reg_count && in->left >= 8; reg++)
				kti_regs_set(&listed.regs, reg, kti_take(in, 8));
			break;
		case KT_KCDATA_USER_STACK:
			while (in->left >= 8)
				*KTI_PUSH(arena, &listed.pcs) = kti_take(in, 8);
			break;
		case KT_KCDATA_SAVED_USER_STACK:
			kti_add_saved_frames(program, *in, arena, &corpse->stack);
			break;
		default:
			break;
		}
	}
	corpse->bytes.left -= rest.left;
	listed.top_address = listed.regs.value[arch->sp];
	listed.top.left = flags & KT_PLACE_HAS_TOP ? listed.top.left : 0;
	if (!corpse->stack.frames.count)
		kti_listed_unwind(program, &listed, arena, &corpse->stack);
	if (flags & KT_PLACE_USER_STACK_CUT)
		corpse->stack.note = "stops early: a corpse keeps only the innermost frames";
	return !rest.bad;
}
