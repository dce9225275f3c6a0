/* Threads, their stacks, and the panics. */
#include <kt/abi/thread.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/kernel/kt/sanitize.h"

static int cpu_of(uint32_t cpu)
{
	return cpu > INT32_MAX ? KTI_UNKNOWN : (int)cpu;
}

static struct kti_thread convert(const struct kti_record_thread *stored, struct kti_arena *arena)
{
	return (struct kti_thread){
		.id = kti_arena_format(arena, "%" PRIu64, stored->tid),
		.tid = (int64_t)stored->tid,
		.pid = stored->name && !(stored->flags & KT_THREAD_IS_CPU) ? (int64_t)stored->pid
									   : KTI_UNKNOWN,
		.name = stored->name,
		.state = stored->state ? kt_thread_state_name(stored->state) : NULL,
		.cpu = cpu_of(stored->cpu),
		.on_cpu = stored->cpu != KT_NO_CPU,
		.address = stored->address,
		.waits_for = stored->waits_for,
		.wait.kind =
			stored->state == KT_THREAD_BLOCKED && !stored->waits_for ? "unknown" : NULL,
		.owner = stored->owner,
		.own = stored,
	};
}

static int by_tid(const void *left, const void *right)
{
	return KTI_COMPARE(((const struct kti_thread *)left)->tid,
			   ((const struct kti_thread *)right)->tid);
}

static int by_cpu(const void *left, const void *right)
{
	return KTI_COMPARE(((const struct kti_thread *)left)->cpu,
			   ((const struct kti_thread *)right)->cpu);
}

/* The panic record's threads are in the index too, and count only where that is damaged. */
static void collect(struct kti_kt *kt, struct kti_arena *arena, kti_threads *threads)
{
	KTI_EACH(stored, &kt->index.record.threads)
		*KTI_PUSH(arena, threads) = convert(stored, arena);
	KTI_EACH(stored, &kt->last_panic->record.threads)
		if (!kti_record_thread(&kt->index.record, stored->tid))
			*KTI_PUSH(arena, threads) = convert(stored, arena);
}

struct kti_error *kti_kt_threads(struct kti_target *target, struct kti_arena *arena,
				 kti_threads *threads)
{
	struct kti_kt *kt = kti_kt_of(target);

	collect(kt, arena, threads);
	KTI_SORT(threads, by_tid);
	if (kt->index.record.flags & KT_END_THREADS_MISSING)
		return kti_error(
			KTI_ECORRUPT,
			"the kernel's list of threads was corrupt, so some may be missing");
	return kti_kt_damage(kt->is_core ? &kt->index : kt->last_panic);
}

struct kti_error *kti_kt_running(struct kti_target *target, struct kti_arena *arena,
				 kti_threads *threads)
{
	struct kti_kt *kt = kti_kt_of(target);
	kti_threads all = { 0 };

	collect(kt, arena, &all);
	KTI_EACH(thread, &all)
		if (thread->on_cpu)
			*KTI_PUSH(arena, threads) = *thread;
	KTI_SORT(threads, by_cpu);
	return (int)threads->count == target->cpus ? NULL : kti_kt_damage(kt->last_panic);
}

/* Only a trap saves every register, and only then is the pc not a return address. */
static bool was_interrupted(const struct kti_arch *arch, const struct kti_regs *regs)
{
	return regs->known == ((uint64_t)1 << arch->reg_count) - 1;
}

static void bare_frames(const struct kti_record_thread *thread, struct kti_arena *arena,
			struct kti_stack *stack)
{
	*stack = (struct kti_stack){
		.note = "found by frame pointers, so the caller of an interrupted function may be missing"
	};
	KTI_EACH(pc, &thread->frames)
		*KTI_PUSH(arena, &stack->frames) = (struct kti_frame){ .pc = *pc, .has_pc = true };
}

/* A record from another boot can use the image if it has the same build id. */
void kti_kt_listed_stack(struct kti_kt *kt, const struct kti_record *record,
			 const struct kti_record_thread *thread, struct kti_arena *arena,
			 struct kti_stack *stack)
{
	struct kti_program *program = &kt->target.program;
	const struct kti_record *last = &kt->last_panic->record;
	uint64_t shift = last->load_offset - record->load_offset;

	if (!program->arch ||
	    (record != last && (!record->machine || !record->build_id || !last->build_id ||
				strcmp(record->build_id, last->build_id) != 0))) {
		bare_frames(thread, arena, stack);
		return;
	}

	/* Return addresses in the stack's top would need shifting too, so it is then left out. */
	struct kti_listed listed = {
		.regs = thread->regs,
		.is_exact = !thread->regs.known || was_interrupted(program->arch, &thread->regs),
		.top_address = thread->stack_address,
		.top = shift ? (struct kti_cursor){ 0 } : thread->stack,
	};

	KTI_EACH(pc, &thread->frames)
		*KTI_PUSH(arena, &listed.pcs) = *pc + shift;
	kti_listed_unwind(program, &listed, arena, stack);
	KTI_EACH(frame, &stack->frames) {
		frame->pc -= shift;
		frame->regs = frame == stack->frames.items ? &thread->regs : NULL;
	}
	if (thread->frames_cut)
		stack->note = "stops early: the panic record keeps only the innermost frames";
}

static struct kti_error *stack_of(struct kti_kt *kt, const struct kti_kt_record *panic,
				  const struct kti_record_thread *thread, struct kti_arena *arena,
				  struct kti_stack *stack)
{
	struct kti_program *program = &kt->target.program;
	const struct kti_record_thread *listed = kti_record_thread(&panic->record, thread->tid);
	struct kti_error *err = NULL;

	*stack = (struct kti_stack){ 0 };
	if (kt->is_core && kti_regs_has(&thread->regs, program->arch->pc)) {
		err = kti_unwind(program, &thread->regs,
				 was_interrupted(program->arch, &thread->regs), arena, stack);

		bool record_has_more = listed && stack->note == kti_zero_return_note &&
				       listed->frames.count > stack->frames.count;
		bool lacks_memory =
			kti_error_is(err, KTI_ETRUNCATED) || kti_error_is(err, KTI_EABSENT);

		if ((!lacks_memory && !record_has_more) || !listed || !listed->frames.count)
			return err;
	}
	if (listed && listed->frames.count) {
		kti_kt_listed_stack(kt, &panic->record, listed, arena, stack);
		if (err && !stack->note)
			kti_error_free(err);
		return stack->note ? err : NULL;
	}
	if (thread->flags & KT_THREAD_IS_SILENT) {
		stack->note = "its CPU did not answer when the world was stopped";
		return NULL;
	}
	err = kti_kt_damage(kt->is_core ? &kt->index : panic);
	stack->note =
		err ? "its registers or frames are lost" : "the kernel saved no registers for it";
	return err;
}

struct kti_error *kti_kt_stack(struct kti_target *target, const struct kti_thread *thread,
			       struct kti_arena *arena, struct kti_stack *stack)
{
	return stack_of(kti_kt_of(target), kti_kt_of(target)->last_panic, thread->own, arena,
			stack);
}

static void add_panic(struct kti_kt *kt, const struct kti_kt_record *from,
		      const struct kti_record_cause *cause, struct kti_arena *arena,
		      kti_panics *panics)
{
	const struct kti_record_thread *thread = kti_record_thread(&from->record, cause->tid);
	struct kti_panic *panic = KTI_PUSH(arena, panics);

	*panic = (struct kti_panic){
		.message = cause->message,
		.time_ns = kti_kt_time(cause->time_ns),
		.cpu = cpu_of(cause->cpu),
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
	panic->thread = panic->from_earlier_boot ? NULL : convert(thread, arena).id;
	kti_report_damage(kt->target.program.report,
			  stack_of(kt, from, thread, arena, &panic->stack));
}

struct kti_error *kti_kt_panics(struct kti_target *target, struct kti_arena *arena,
				kti_panics *panics)
{
	struct kti_kt *kt = kti_kt_of(target);
	struct kti_error *err = NULL;

	KTI_EACH(from, &kt->panics) {
		const struct kti_record *record = &from->record;
		size_t first = panics->count;

		/* There was a panic, and a later CPU's must not pass for the first. */
		if (!record->causes.count || record->causes.items->flags & KT_CAUSE_LATER)
			*KTI_PUSH(arena, panics) = (struct kti_panic){
				.time_ns = KTI_UNKNOWN,
				.cpu = KTI_UNKNOWN,
				.tid = KTI_UNKNOWN,
				.stack.note = "the part of the record that names the cause is lost",
				.from_earlier_boot = from != kt->last_panic,
			};
		KTI_EACH(cause, &record->causes)
			add_panic(kt, from, cause, arena, panics);
		kti_fail(&err, kti_kt_damage(from));
		kti_fail(&err, kti_kt_add_findings(kt, from, first, arena, panics));
	}
	if (!kt->panics.count)
		kti_fail(&err,
			 kti_kt_add_findings(kt, kt->last_panic, panics->count, arena, panics));
	if (kt->other_panic)
		kti_fail(&err, kti_error(KTI_EFAILED, "%s", kt->other_panic));
	return err;
}

struct kti_error *kti_kt_crashed_cpu(struct kti_target *target, int *cpu)
{
	const struct kti_kt_record *panic = kti_kt_of(target)->last_panic;

	*cpu = KTI_UNKNOWN;
	if (!panic->record.causes.count || panic->record.causes.items->flags & KT_CAUSE_LATER)
		return kti_kt_damage(panic);
	*cpu = cpu_of(panic->record.causes.items->cpu);
	return NULL;
}
