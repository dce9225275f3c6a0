/* Threads and their stacks. */
#include <kt/abi/thread.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/model/saved.h"
#include "inspect/os/kt/sanitize.h"

static struct kti_thread convert(const struct kti_record_thread *stored, struct kti_arena *arena)
{
	return (struct kti_thread){
		.id = kti_arena_format(arena, "%" PRIu64, stored->tid),
		.tid = (int64_t)stored->tid,
		.pid = stored->name && !(stored->flags & KT_THREAD_IS_CPU) ? (int64_t)stored->pid
									   : KTI_UNKNOWN,
		.name = stored->name,
		.state = stored->state ? kt_thread_state_name(stored->state) : NULL,
		.cpu = kti_kt_cpu(stored->cpu),
		.on_cpu = stored->cpu != KT_NO_CPU,
		.address = stored->address,
		.waits_for = stored->waits_for,
		.wait.kind =
			stored->state == KT_THREAD_BLOCKED && !stored->waits_for ? "unknown" : NULL,
		.owner = stored->owner,
		.own = stored,
	};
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

void kti_kt_threads(struct kti_query *q, kti_threads *threads)
{
	struct kti_kt *kt = kti_kt_of(q);

	collect(kt, q->arena, threads);
	kti_sort_threads(threads);
	if (kt->index.record.flags & KT_END_THREADS_MISSING)
		kti_raise(q, KTI_ECORRUPT,
			  "the kernel's list of threads was corrupt, so some may be missing");
	kti_check(q, kti_kt_damage(kt->is_core ? &kt->index : kt->last_panic));
}

void kti_kt_running(struct kti_query *q, kti_threads *threads)
{
	struct kti_kt *kt = kti_kt_of(q);
	kti_threads all = { 0 };

	collect(kt, q->arena, &all);
	KTI_EACH(thread, &all)
		if (thread->on_cpu)
			*KTI_PUSH(q->arena, threads) = *thread;
	KTI_SORT(threads, by_cpu);
	if ((int)threads->count != kt->target.cpus)
		kti_check(q, kti_kt_damage(kt->last_panic));
}

/* Only a trap saves every register, and only then is the pc not a return address. */
static bool was_interrupted(const struct kti_arch *arch, const struct kti_regs *regs)
{
	if (arch->stacking)
		return kti_regs_has(regs, arch->link);
	return regs->known == ((uint64_t)1 << arch->reg_count) - 1;
}

static void saved_stack(struct kti_program *program, const struct kti_record_thread *thread,
			struct kti_arena *arena, struct kti_stack *stack)
{
	struct kti_saved_stack saved = {
		thread->regs, was_interrupted(program->arch, &thread->regs),
		.copies = { { thread->stack_address, thread->stack },
			    { thread->second_address, thread->second_stack } }
	};

	if (!kti_regs_has(&saved.regs, program->arch->pc))
		kti_regs_set(&saved.regs, program->arch->pc, *thread->frames.items);
	kti_saved_unwind(program, &saved, arena, stack);
}

static void bare_frames(const struct kti_arch *arch, const struct kti_record_thread *thread,
			struct kti_arena *arena, struct kti_stack *stack)
{
	*stack = (struct kti_stack){
		.note = arch && arch->stacking
				? kti_no_image_note
				: "found by frame pointers, so the caller of an interrupted function may be missing"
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
		bare_frames(program->arch, thread, arena, stack);
		return;
	}
	if (program->arch->stacking && thread->frames.count && !shift) {
		saved_stack(program, thread, arena, stack);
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

struct kti_error *kti_kt_stack_of(struct kti_kt *kt, const struct kti_kt_record *panic,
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
	if (program->arch && kti_regs_has(&thread->regs, program->arch->sp) &&
	    !kti_regs_has(&thread->regs, program->arch->pc)) {
		stack->note = "the CPU could not stack its pc, so no frame can be proved";
		return NULL;
	}
	err = kti_kt_damage(kt->is_core ? &kt->index : panic);
	stack->note =
		err ? "its registers or frames are lost" : "the kernel saved no registers for it";
	return err;
}

void kti_kt_stack(struct kti_query *q, const struct kti_thread *thread, struct kti_stack *stack)
{
	kti_check(q, kti_kt_stack_of(kti_kt_of(q), kti_kt_of(q)->last_panic, thread->own, q->arena,
				     stack));
}
