/* libkt knows where a kernel's threads are, but not what type they have. */
#include "inspect/kernel/explorer.h"

#include <stdlib.h>

#include "inspect/kernel/kt/sanitize.h"
#include "inspect/kernel/live.h"

#define GUARD_SIZE 4096 /* the least that lies between two stacks */

static struct kti_target *target_of(struct kti_program *program)
{
	return KTI_CONTAINER(program, struct kti_target, program);
}

static bool is_thread(const kti_threads *threads, uint64_t address)
{
	KTI_EACH(thread, threads)
		if (address && thread->address == address)
			return true;
	return false;
}

/* What a variable says that a thread is, if it is one, begins with one or points to one. */
static struct kti_object thread_in(struct kti_program *program, const struct kti_symbol *symbol,
				   const kti_threads *threads, struct kti_error **err)
{
	struct kti_object object = kti_object_at(program, &kti_void, symbol->address);
	uint64_t shift = 0;

	if (kti_span_has(program->kernel.percpu, symbol->address))
		shift = kti_per_cpu(object, 0, err).address - symbol->address;

	bool is_pointer = !is_thread(threads, symbol->address + shift);

	if (is_pointer && !is_thread(threads, kti_read_at(program, symbol->address + shift,
							  program->arch->word_size, err)))
		return object;
	object = kti_object_of_symbol(program, (struct kti_place){ &program->kernel, symbol, 0 },
				      err);
	object.address += shift;
	if (kti_type_strip(object.type)->kind == KTI_ARRAY)
		object = kti_element(object, 0, err);
	return is_pointer ? kti_element(object, 0, err) : object;
}

/* The structure that the kernel's own variables give its threads, or void. A smaller one is the
 * thread's first member, such as the link of a list. A larger one begins with a thread, and would
 * overlap the next. */
static struct kti_object any_thread(struct kti_program *program, const kti_threads *threads)
{
	struct kti_object best = kti_object_at(program, &kti_void, 0);
	uint64_t best_size = 0;

	kti_program_load(program);
	KTI_EACH(symbol, &program->kernel.symtab.symbols) {
		if (symbol->kind != KTI_SYMBOL_OBJECT)
			continue;

		struct kti_error *err = NULL;
		struct kti_object object = thread_in(program, symbol, threads, &err);
		uint64_t size = kti_type_is_record(object.type) ? kti_sizeof(object, &err) : 0;

		KTI_EACH(thread, threads)
			if (thread->address > object.address &&
			    thread->address - object.address < size)
				size = 0;
		if (kti_succeeded(err) && size > best_size) {
			best = object;
			best_size = size;
		}
	}
	return best;
}

static struct kti_error *collect(struct kti_program *program, bool only_running,
				 struct kti_arena *arena, kti_objects *found)
{
	kti_threads threads = { 0 };
	struct kti_error *err = kti_kt_threads(target_of(program), arena, &threads);
	struct kti_object object = any_thread(program, &threads);

	if (!target_of(program)->has_all_threads)
		kti_fail(&err, kti_error(KTI_EABSENT, "only a core has every thread"));
	if (object.type == &kti_void)
		kti_report_note(program->report,
				"no variable tells the type of a thread; cast `this` to it%s%s",
				program->no_dwarf_reason ? ": " : "",
				program->no_dwarf_reason ? program->no_dwarf_reason : "");
	KTI_EACH(thread, &threads)
		if ((thread->on_cpu || !only_running) && (object.address = thread->address))
			*KTI_PUSH(arena, found) = object;
	return err;
}

static struct kti_error *threads(struct kti_object from, struct kti_arena *arena,
				 kti_objects *found)
{
	return collect(from.program, false, arena, found);
}

static struct kti_error *running(struct kti_object from, struct kti_arena *arena,
				 kti_objects *found)
{
	return collect(from.program, true, arena, found);
}

static const struct kti_walker walkers[] = {
	{ .name = "thread", .summary = "the kernel's structure for each thread", .walk = threads },
	{ .name = "running", .summary = "the same for those that are on a CPU", .walk = running },
	{ 0 },
};

/* A stack's bounds are not recorded, so only what lies between two frames can be told. Returns the
 * inner one, or NULL. */
static const struct kti_frame *frame_at(struct kti_target *target, const struct kti_thread *thread,
					uint64_t address, struct kti_arena *arena,
					struct kti_span *span)
{
	unsigned sp = target->program.arch->sp;
	const struct kti_frame *inner = NULL;
	struct kti_stack stack;

	kti_report_damage(target->program.report, kti_kt_stack(target, thread, arena, &stack));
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

static struct kti_error *whatis(struct kti_target *target, uint64_t pointer,
				struct kti_arena *arena, kti_facts *facts)
{
	uint64_t address = kti_kt_untag(target, pointer);
	kti_threads all = { 0 };
	struct kti_error *err = kti_kt_threads(target, arena, &all), *untyped = NULL;
	struct kti_object any = any_thread(&target->program, &all);
	uint64_t size = kti_type_is_record(any.type) ? kti_sizeof(any, &untyped) : 0;

	kti_error_free(untyped);
	KTI_EACH(thread, &all) {
		struct kti_span own = { thread->address, size }, span = { 0 };
		const struct kti_frame *frame = frame_at(target, thread, address, arena, &span);
		const char *who = kti_arena_format(arena, "thread %" PRId64 " \"%s\"", thread->tid,
						   thread->name ? thread->name : "");

		if (own.start && (address == own.start || kti_span_has(own, address)))
			kti_add_fact(arena, facts, "thread", thread->name, own,
				     kti_arena_format(arena, "the structure of %s", who));
		/* Frame pointers alone do not say where one frame ends and the next begins. */
		if (frame && frame->function && target->program.kernel.dwarf)
			kti_add_fact(arena, facts, "stack", thread->name, span,
				     kti_arena_format(arena, "the frame of %s on the stack of %s",
						      frame->function, who));
		else if (frame)
			kti_add_fact(arena, facts, "stack", thread->name, (struct kti_span){ 0 },
				     kti_arena_format(arena, "the stack of %s", who));
	}
	kti_fail(&err, kti_kt_ask_shadow(target, pointer, arena, facts));
	return err;
}

static int by_number(const void *left, const void *right)
{
	return KTI_COMPARE(*(const unsigned *)left, *(const unsigned *)right);
}

static struct kti_error *cpus(struct kti_program *program, struct kti_arena *arena, kti_cpus *found)
{
	struct kti_kt *kt = kti_kt_of(target_of(program));

	KTI_EACH(percpu, &kt->index.record.percpu)
		*KTI_PUSH(arena, found) = percpu->cpu;
	KTI_SORT(found, by_number); /* The index has them in no order. */
	return kti_kt_damage(&kt->index);
}

static void extent(struct kti_target *target, struct kti_arena *arena, kti_spans *spans)
{
	struct kti_core core = { .by_virtual = kti_kt_of(target)->memory };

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

const struct kti_explorer kti_kt_explorer = {
	.walkers = walkers,
	.whatis = whatis,
	.untag = kti_kt_untag,
	.cpus = cpus,
	.extent = extent,
};
