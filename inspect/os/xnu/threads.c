/* Threads: a stackshot's, or else those that corpses or a trace's map name. */

#include "inspect/model/saved.h"
#include "inspect/os/xnu/xnu.h"

/* XNU's flags for a stack, a kernel stack and a user stack that it could not finish. */
#define STACK_CUT (0x80 | 0x4000 | 0x8000)

static struct kti_thread named(int64_t tid, int64_t pid, const char *name, const char *task,
			       struct kti_arena *arena)
{
	return (struct kti_thread){ .id = kti_arena_format(arena, "%" PRId64, tid),
				    .tid = tid,
				    .pid = pid,
				    .name = name ? name : task,
				    .task = task,
				    .cpu = KTI_UNKNOWN };
}

static void add_crashed(struct kti_xnu *xnu, struct kti_arena *arena, kti_threads *threads)
{
	KTI_EACH(stored, &xnu->corpses) {
		struct kti_corpse corpse = kti_xnu_corpse(xnu, stored, arena);
		struct kti_thread thread =
			named(corpse.tid, corpse.pid, corpse.name, corpse.task, arena);

		thread.cpu = corpse.cpu;
		thread.own = stored;
		if (corpse.tid >= 0)
			*KTI_PUSH(arena, threads) = thread;
	}
}

void kti_xnu_threads(struct kti_query *q, kti_threads *threads)
{
	struct kti_xnu *xnu = kti_xnu_of(kti_target_of(q));

	if (xnu->shot) {
		KTI_EACH(task, &xnu->shot->tasks)
			KTI_EACH(thread, &(*task)->threads)
				*KTI_PUSH(q->arena, threads) = (*thread)->shown;
		if (xnu->shot->needs_baseline)
			kti_report_note(
				q->program->report,
				"a delta lacks the names, stacks and times of what has not run%s; give its baseline with --baseline",
				xnu->shot->lacks_tasks ? ", and some tasks altogether" : "");
	} else if (xnu->corpses.count) {
		add_crashed(xnu, q->arena, threads);
	} else {
		KTI_EACH(thread, &xnu->kdebug.threads)
			*KTI_PUSH(q->arena, threads) = named((int64_t)thread->tid, thread->pid,
							     NULL, thread->process, q->arena);
	}
	kti_sort_threads(threads);
	kti_check(q, kti_xnu_damage(kti_target_of(q)));
}

void kti_xnu_running(struct kti_query *q, kti_threads *threads)
{
	kti_threads all = { 0 };

	kti_xnu_threads(q, &all);
	KTI_EACH(thread, &all)
		if (thread->on_cpu)
			*KTI_PUSH(q->arena, threads) = *thread;
}

/* Why the stack is empty or stops early, or NULL. */
static const char *note_on(const struct kti_kcdata *details, bool is_empty, struct kti_arena *arena)
{
	struct kti_kcdata_value about = kti_kcdata_get(details, "thread_snapshot");
	struct kti_cursor place =
		kti_cursor_slice(kti_xnu_libkt_item(details, KT_KCDATA_PLACE), 4, 4);
	uint64_t flags = kti_take(&place, 4),
		 continuation = kti_kcdata_number(about, "ths_continuation", 0);

	if (!details)
		return "it has not run since the baseline, which has its stack";
	if (details->has_holes)
		return "its part of the file is damaged, so frames may be missing";
	if (flags & KT_PLACE_SILENT)
		return "its CPU did not answer when the world was stopped";
	if (flags & KT_PLACE_USER_STACK_CUT ||
	    kti_kcdata_number(about, "ths_ss_flags", 0) & STACK_CUT)
		return "stops early: the kernel could not record all of it";
	if (is_empty && continuation)
		return kti_arena_format(
			arena, "it has given up its stack, and will continue at 0x%" PRIx64,
			continuation);
	if (kti_kcdata_find(details, "exclaves_thread_info"))
		return "it is in an exclave, whose frames are only in `kcdata`";
	if (kti_kcdata_find(details, "user_async_stack_frames"))
		return "the async functions that await it are only in `kcdata`";
	return is_empty ? "the stackshot has no frames for it" : NULL;
}

/* A kernel cache holds its extensions, but a kernel alone is only the nearest image below them. */
static bool may_be_misplaced(const struct kti_xnu_shot *shot, const struct kti_stack *kernel_stack)
{
	if (!shot->lacks_kexts || !shot->kernel || shot->kernel->space.own.count != 1 ||
	    kti_kcdata_find(shot->kernel->node, "kernelcache_load_info"))
		return false;
	KTI_EACH(frame, &kernel_stack->frames)
		if (frame->module)
			return true;
	return false;
}

static void shot_stack(struct kti_xnu *xnu, const struct kti_xnu_thread *thread,
		       struct kti_arena *arena, struct kti_stack *stack)
{
	kti_xnu_pcs kernel = kti_xnu_pcs_in(thread->details, "kernel_stack_frames", arena);

	kti_xnu_add_frames(xnu, xnu->shot->kernel ? &xnu->shot->kernel->space : NULL, kernel,
			   kernel.count && thread->shown.on_cpu &&
				   kti_xnu_was_interrupted(xnu, *kernel.items),
			   arena, stack);
	if (!stack->note && may_be_misplaced(xnu->shot, stack))
		stack->note =
			"the stackshot lists no extensions, so a frame in one shows as the kernel's";
	kti_xnu_add_frames(xnu, &thread->task->space,
			   kti_xnu_pcs_in(thread->details, "user_stack_frames", arena), true, arena,
			   stack);
	for (unsigned type = KT_KCDATA_SAVED_KERNEL_STACK; type <= KT_KCDATA_SAVED_USER_STACK;
	     type++)
		kti_add_saved_frames(&xnu->target.program,
				     kti_xnu_libkt_item(thread->details, type), arena, stack);

	const char *note = note_on(thread->details, !stack->frames.count, arena);

	stack->note = note ? note : stack->note;
}

void kti_xnu_stack(struct kti_query *q, const struct kti_thread *thread, struct kti_stack *stack)
{
	struct kti_xnu *xnu = kti_xnu_of(kti_target_of(q));

	*stack = (struct kti_stack){ 0 };
	if (xnu->shot)
		shot_stack(xnu, thread->own, q->arena, stack);
	else if (xnu->corpses.count)
		*stack = kti_xnu_corpse(xnu, thread->own, q->arena).stack;
	else
		stack->note = "a trace has stacks only in its samples: see `profile`";
}
