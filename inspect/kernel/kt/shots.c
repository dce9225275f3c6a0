/* The stackshot of the panic, and the corpses. */
#include "inspect/kernel/shots.h"
#include "inspect/kernel/kt/kt.h"
#include "inspect/kernel/kt/ring.h"
#include "inspect/source/kcdata.h"

struct kti_error *kti_kt_stackshot(struct kti_target *target, struct kti_arena *arena,
				   struct kti_shots *shots)
{
	struct kti_program *program = &target->program;
	struct kti_error *err = NULL;
	struct kti_object last;

	if (!kti_kt_facility(kti_kt_of(target), "kt_last_stackshot", &last, &err))
		return err ? err
			   : kti_error(
				     KTI_ENOTFOUND,
				     "this kernel takes no stackshot at a panic; see kt_stackshot_at_panic");

	uint64_t buffer = kti_read(last, "shot.buffer", &err);

	if (!kti_read(last, "shot.len", &err))
		return err ? err
			   : kti_error(KTI_ENOTFOUND, "the panic did not finish its stackshot");
	return kti_kcdata_read(program->memory, buffer, program->arch->big_endian, arena,
			       &shots->stackshot);
}

static const char *text_of(struct kti_cursor bytes, struct kti_arena *arena)
{
	return kti_arena_text(arena, (const char *)bytes.at, bytes.left);
}

static bool decode(struct kti_kt *kt, struct kti_cursor rest, struct kti_arena *arena,
		   struct kti_corpse *corpse)
{
	const struct kti_arch *arch = kt->target.program.arch;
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
			corpse->time_ns = kti_kt_time(kti_take(in, 8));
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
		default:
			break;
		}
	}
	corpse->bytes.left -= rest.left;
	listed.top_address = listed.regs.value[arch->sp];
	listed.top.left = flags & KT_PLACE_HAS_TOP ? listed.top.left : 0;
	kti_kt_unwind_listed(kt, &listed, arena, &corpse->stack);
	if (flags & KT_PLACE_USER_STACK_CUT)
		corpse->stack.note = "stops early: a corpse keeps only the innermost frames";
	return !rest.bad;
}

struct kti_error *kti_kt_corpses(struct kti_target *target, struct kti_arena *arena,
				 struct kti_shots *shots)
{
	struct kti_error *err = NULL;
	struct kti_ring ring = { 0 };
	struct kti_object all;

	if (!kti_kt_facility(kti_kt_of(target), "kt_corpses", &all, &err))
		return err ? err : kti_error(KTI_ENOTFOUND, "this kernel keeps no corpses");
	all = kti_member(all, "ring", &err);
	if (!err)
		err = kti_ring_read(all, arena, &ring);
	shots->corpses_lost = ring.lost_after;
	KTI_EACH(record, &ring.records) {
		struct kti_corpse corpse;

		shots->corpses_lost += record->lost_before;
		if (decode(kti_kt_of(target), record->words, arena, &corpse))
			*KTI_PUSH(arena, &shots->corpses) = corpse;
		else
			kti_fail(&err, kti_error(KTI_ECORRUPT, "one is corrupt"));
	}
	return kti_error_wrap(err, "the corpses");
}
