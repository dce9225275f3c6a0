/* What kind of thing a task waits for, as far as the functions on its stack tell. */
#include <string.h>

#include "inspect/base/match.h"
#include "inspect/kernel/linux/linux.h"

#define FRAMES_SEARCHED 16

/* clang-format off */
static const struct wait_kind {
	const char *name;
	bool spins; /* it may do so on a CPU */
	const char *functions[8];
} kinds[] = {
	{ "spinlock", true, { "queued_spin_lock_slowpath*", "native_queued_spin_lock_slowpath*",
			      "__pv_queued_spin_lock_slowpath*", "queued_read_lock_slowpath*",
			      "queued_write_lock_slowpath*" } },
	{ "spinlock", false, { "rt_spin_lock*", "rtlock_slowlock*", "_raw_*", "do_raw_*" } },
	{ "mutex", true, { "mutex_spin_on_owner*" } },
	{ "rwsem", true, { "rwsem_spin_on_owner*", "rwsem_optimistic_spin*" } },
	{ "mutex", false, { "__mutex_lock*", "__ww_mutex_lock*", "mutex_lock*", "rt_mutex_*", "__rt_mutex_*" } },
	{ "rwsem", false, { "rwsem_*", "__rwsem_*", "down_read*", "down_write*", "rwbase_*", "__rwbase_*" } },
	{ "rwsem", false, { "percpu_rwsem_wait", "__percpu_down_read", "percpu_down_write" } },
	{ "semaphore", false, { "__down*", "___down*", "down", "down_killable", "down_timeout" } },
	{ "completion", false, { "wait_for_completion*", "*wait_for_common", "__wait_for_common*" } },
	{ "io", false, { "io_schedule*" } },
};
/* clang-format on */

static const struct wait_kind *kind_of(const char *function)
{
	for (const struct wait_kind *kind = kinds; kind < kinds + KTI_COUNT(kinds); kind++)
		if (kti_name_in(function, kind->functions))
			return kind;
	return NULL;
}

/* A watchdog's or a panic's frames may lie on top of a CPU's spinning. */
static struct kti_error *name_spin(struct kti_target *target, struct kti_thread *thread)
{
	struct kti_arena arena = { 0 };
	struct kti_stack stack;

	target->program.names_suffice = true;

	struct kti_error *err = kti_linux_stack(target, thread, &arena, &stack);

	target->program.names_suffice = false;
	KTI_EACH(frame, &stack.frames) {
		const struct wait_kind *kind = kind_of(frame->function);

		if (frame->inlined || thread->wait.function)
			continue;
		if (!thread->wait.kind && kind && kind->spins)
			thread->wait.kind = kind->name;
		else if (thread->wait.kind && !kind && frame->function)
			thread->wait.function =
				kti_arena_text(&target->program.arena, frame->function, SIZE_MAX);
	}
	kti_arena_free(&arena);
	return err;
}

static struct kti_error *name_sleep(struct kti_program *program, struct kti_thread *thread)
{
	struct kti_span scheduler =
		kti_linux_span(program, "__sched_text_start", "__sched_text_end");
	struct kti_error *err = NULL;
	struct kti_object task = kti_struct_at(program, "task_struct", thread->address, &err);
	uint64_t pcs[FRAMES_SEARCHED];
	struct kti_regs regs;
	size_t count = 0;

	if (!err && !(err = kti_linux_of(program)->arch->switched_regs(task, &regs)))
		err = kti_unwind_pcs(program, thread->address, &regs, pcs, KTI_COUNT(pcs), &count);
	for (size_t i = 0; i < count && !thread->wait.function; i++) {
		struct kti_place place;

		if (!kti_succeeded(kti_program_place(program, pcs[i] - 1, &place)) || !place.symbol)
			continue;

		const struct wait_kind *kind = kind_of(place.symbol->name);

		/* On a real-time kernel every lock is built on an rt_mutex, so the outermost
		 * counts. */
		if (kind)
			thread->wait.kind = kind->name;
		else if (!kti_span_has(scheduler, pcs[i] - 1) &&
			 strcmp(place.symbol->name, "__switch_to") != 0)
			thread->wait.function = place.symbol->name;
	}
	if (!thread->wait.kind)
		thread->wait.kind = "unknown";
	return err;
}

struct kti_error *kti_linux_name_wait(struct kti_target *target, struct kti_thread *thread)
{
	if (thread->on_cpu)
		return name_spin(target, thread);
	return *thread->state == 'D' || thread->waits_for ? name_sleep(&target->program, thread)
							  : NULL;
}
