/* The panics of each boot's record. */
#include "inspect/os/kt/sanitize.h"

static void add_panic(struct kti_kt *kt, const struct kti_kt_record *from,
		      const struct kti_record_cause *cause, struct kti_arena *arena,
		      kti_panics *panics)
{
	const struct kti_record_thread *thread = kti_record_thread(&from->record, cause->tid);
	const struct kti_arch *arch = kt->target.program.arch;
	struct kti_panic *panic = KTI_PUSH(arena, panics);

	*panic = (struct kti_panic){
		.message = cause->message,
		.time_ns = kti_kt_time(cause->time_ns),
		.cpu = kti_kt_cpu(cause->cpu),
		.tid = (int64_t)cause->tid,
		.stack.note = "its frames are lost",
		.from_earlier_boot = from != kt->last_panic,
	};
	/* What subsystems added goes with the first cause. */
	KTI_EACH(part, &from->record.parts)
		if (part->cpu == cause->cpu ||
		    (part->cpu == KT_NO_CPU && cause == from->record.causes.items))
			*KTI_PUSH(arena, &panic->attachments) =
				(struct kti_attachment){ part->name, part->bytes,
							 part->flags & KT_PART_CUT,
							 part->flags & KT_PART_FAULTED };
	if (!thread && !(thread = kti_record_thread(&kt->index.record, cause->tid)))
		return;
	panic->name = thread->name;
	panic->thread =
		panic->from_earlier_boot ? NULL : kti_arena_format(arena, "%" PRIu64, thread->tid);
	kti_report_damage(kt->target.program.report,
			  kti_kt_stack_of(kt, from, thread, arena, &panic->stack));
	/* Registers go with the innermost frame, if there is one. */
	for (unsigned reg = 0; arch && !panic->stack.frames.count && reg < arch->reg_count; reg++)
		if (kti_regs_has(&thread->regs, reg))
			*KTI_PUSH(arena, &panic->registers) =
				(struct kti_register){ .name = arch->reg_names[reg],
						       .value = thread->regs.value[reg] };
}

void kti_kt_panics(struct kti_query *q, kti_panics *panics)
{
	struct kti_kt *kt = kti_kt_of(q);
	struct kti_error *err = NULL;

	KTI_EACH(from, &kt->panics) {
		const struct kti_record *record = &from->record;
		size_t first = panics->count;

		/* There was a panic, and a later CPU's must not pass for the first. */
		if (!record->causes.count || record->causes.items->flags & KT_CAUSE_LATER)
			*KTI_PUSH(q->arena, panics) = (struct kti_panic){
				.time_ns = KTI_UNKNOWN,
				.cpu = KTI_UNKNOWN,
				.tid = KTI_UNKNOWN,
				.stack.note = "the part of the record that names the cause is lost",
				.from_earlier_boot = from != kt->last_panic,
			};
		KTI_EACH(cause, &record->causes)
			add_panic(kt, from, cause, q->arena, panics);
		kti_fail(&err, kti_kt_damage(from));
		kti_kt_add_findings(q, from, first, panics);
		kti_fail(&err, kti_take_error(q));
	}
	if (!kt->panics.count)
		kti_kt_add_findings(q, kt->last_panic, panics->count, panics);
	kti_check(q, err);
	if (kt->other_panic)
		kti_raise(q, KTI_EFAILED, "%s", kt->other_panic);
}

void kti_kt_crashed_cpu(struct kti_query *q, int *cpu)
{
	const struct kti_kt_record *panic = kti_kt_of(q)->last_panic;

	*cpu = KTI_UNKNOWN;
	if (!panic->record.causes.count || panic->record.causes.items->flags & KT_CAUSE_LATER)
		kti_check(q, kti_kt_damage(panic));
	else
		*cpu = kti_kt_cpu(panic->record.causes.items->cpu);
}
