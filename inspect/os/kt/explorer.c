/* libkt knows where a kernel's threads are, but not what type they have. */
#include "inspect/model/explorer.h"

#include <stdlib.h>

#include "inspect/model/live.h"
#include "inspect/os/kt/sanitize.h"

#define GUARD_SIZE 4096 /* the least that lies between two stacks */

static bool is_thread(const kti_threads *threads, uint64_t address)
{
	KTI_EACH(thread, threads)
		if (address && thread->address == address)
			return true;
	return false;
}

/* What a variable says that a thread is, if it is one, begins with one or points to one. */
static struct kti_object thread_in(struct kti_query *q, const struct kti_symbol *symbol,
				   const kti_threads *threads)
{
	struct kti_program *program = q->program;
	struct kti_object object = kti_object_at(program, &kti_void, symbol->address);
	uint64_t shift = 0;

	if (kti_span_has(program->kernel.percpu, symbol->address))
		shift = kti_per_cpu(q, object, 0).address - symbol->address;

	bool is_pointer = !is_thread(threads, symbol->address + shift);

	if (is_pointer &&
	    !is_thread(threads, kti_read_at(q, symbol->address + shift, program->arch->word_size)))
		return object;
	object = kti_object_of_symbol(q, (struct kti_place){ &program->kernel, symbol, 0 });
	object.address += shift;
	if (kti_type_strip(object.type)->kind == KTI_ARRAY)
		object = kti_element(q, object, 0);
	return is_pointer ? kti_element(q, object, 0) : object;
}

/* The structure that the kernel's own variables give its threads, or void. A smaller one is the
 * thread's first member, such as the link of a list. A larger one begins with a thread, and would
 * overlap the next. */
static struct kti_object any_thread(struct kti_query *q, const kti_threads *threads)
{
	struct kti_object best = kti_object_at(q->program, &kti_void, 0);
	uint64_t best_size = 0;

	kti_program_load(q->program);
	KTI_EACH(symbol, &q->program->kernel.symtab.symbols) {
		if (symbol->kind != KTI_SYMBOL_OBJECT)
			continue;

		struct kti_object object = thread_in(q, symbol, threads);
		uint64_t size = kti_type_is_record(object.type) ? kti_sizeof(q, object) : 0;

		KTI_EACH(thread, threads)
			if (thread->address > object.address &&
			    thread->address - object.address < size)
				size = 0;
		if (kti_worked(q) && size > best_size) {
			best = object;
			best_size = size;
		}
	}
	return best;
}

/* The record has been parsed already, so listing the threads reads nothing ahead. */
static struct kti_iterator *iterate(struct kti_query *q, bool only_running)
{
	struct kti_target *target = kti_target_of(q);
	kti_threads threads = { 0 };
	kti_objects found = { 0 };

	target->ops->threads(q, &threads);
	if (!target->has_all_threads)
		kti_raise(q, KTI_EABSENT, "only a core has every thread");
	if (threads.count)
		kti_survive(q, "the threads");

	struct kti_object object = any_thread(q, &threads);
	const char *reason = q->program->no_dwarf_reason;

	if (object.type == &kti_void)
		kti_report_note(q->program->report,
				"no variable tells the type of a thread; cast `this` to it%s%s",
				reason ? ": " : "", reason ? reason : "");
	KTI_EACH(thread, &threads)
		if ((thread->on_cpu || !only_running) && (object.address = thread->address))
			*KTI_PUSH(q->arena, &found) = object;
	return kti_vector(q, found);
}

static struct kti_iterator *threads(struct kti_query *q)
{
	return iterate(q, false);
}

static struct kti_iterator *running(struct kti_query *q)
{
	return iterate(q, true);
}

/* A stack's bounds are not recorded, so only what lies between two frames can be told. Returns the
 * inner one, or NULL. */
static const struct kti_frame *frame_at(struct kti_target *target, const struct kti_thread *thread,
					uint64_t address, struct kti_arena *arena,
					struct kti_span *span)
{
	unsigned sp = target->program.arch->sp;
	const struct kti_frame *inner = NULL;
	struct kti_stack stack;

	kti_report_damage(target->program.report,
			  KTI_ASK(target, arena, kti_kt_stack, thread, &stack));
	KTI_EACH(frame, &stack.frames) {
		if (!frame->activation || !kti_regs_has(&frame->activation->state.regs, sp))
			break;

		uint64_t end = frame->activation->state.regs.value[sp];

		/* A trap may have changed stacks, and frame pointers alone do not show traps. */
		if (inner && !frame->interrupted &&
		    (target->program.kernel.dwarf || end - span->start < GUARD_SIZE) &&
		    span->start <= address && address < end) {
			span->size = end - span->start;
			return inner;
		}
		span->start = end;
		inner = frame;
	}
	return NULL;
}

static void whatis(struct kti_query *q, uint64_t pointer, kti_facts *facts)
{
	struct kti_target *target = kti_target_of(q);
	uint64_t address = kti_kt_untag(target, pointer);
	kti_threads all = { 0 };

	target->ops->threads(q, &all);
	kti_survive(q, "the threads");

	struct kti_object any = any_thread(q, &all);
	uint64_t size = kti_type_is_record(any.type) ? kti_sizeof(q, any) : 0;

	kti_worked(q);
	KTI_EACH(thread, &all) {
		struct kti_span own = { thread->address, size }, span = { 0 };
		const struct kti_frame *frame = frame_at(target, thread, address, q->arena, &span);
		const char *who = kti_arena_format(q->arena, "thread %" PRId64 " \"%s\"",
						   thread->tid, thread->name ? thread->name : "");

		if (own.start && (address == own.start || kti_span_has(own, address)))
			kti_add_fact(q, facts, "thread", thread->name, own, "the structure of %s",
				     who);
		/* Frame pointers alone do not say where one frame ends and the next begins. */
		if (frame && frame->function && target->program.kernel.dwarf)
			kti_add_fact(q, facts, "stack", thread->name, span,
				     "the frame of %s on the stack of %s", frame->function, who);
		else if (frame)
			kti_add_fact(q, facts, "stack", thread->name, (struct kti_span){ 0 },
				     "the stack of %s", who);
	}
	kti_kt_ask_shadow(q, pointer, facts);
}

static int by_number(const void *left, const void *right)
{
	return KTI_COMPARE(*(const unsigned *)left, *(const unsigned *)right);
}

static void cpus(struct kti_query *q, kti_cpus *found)
{
	struct kti_kt *kt = kti_kt_of(q);

	KTI_EACH(percpu, &kt->index.record.percpu)
		*KTI_PUSH(q->arena, found) = percpu->cpu;
	KTI_SORT(found, by_number); /* The index has them in no order. */
	kti_check(q, kti_kt_damage(&kt->index));
}

static void extent(struct kti_target *target, struct kti_arena *arena, kti_spans *spans)
{
	struct kti_core core = { .by_virtual =
					 KTI_CONTAINER(target, struct kti_kt, target)->memory };

	if (target->control == &kti_kt_control)
		kti_report_damage(target->program.report,
				  target->control->plan_core(target, false, arena, &core));
	else if (target->live)
		KTI_EACH(range, &target->core->ranges)
			*KTI_PUSH(arena, spans) = *range;
	/* What a running kernel would leave out of a core is left out of this too. */
	KTI_EACH(segment, &core.by_virtual.list)
		if (!target->live || !segment->omission)
			*KTI_PUSH(arena, spans) =
				(struct kti_span){ segment->start, segment->size };
}

const struct kti_subject kti_kt_explorer = {
	.walkers = KTI_WALKERS({ .name = "thread",
				 .summary = "the kernel's structure for each thread",
				 .all = threads },
			       { .name = "running",
				 .summary = "the same for those that are on a CPU",
				 .all = running }),
	.whatis = whatis,
	.explorer = &(
		const struct kti_explorer){ .untag = kti_kt_untag, .cpus = cpus, .extent = extent },
};
