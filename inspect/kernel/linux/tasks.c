#include <string.h>

#include "inspect/base/text.h"
#include "inspect/kernel/linux/linux.h"

/* These are macros, which no debug information has. They have not changed since 4.14. */
enum {
	TASK_UNINTERRUPTIBLE = 0x2,
	TASK_REPORT = 0x7f,
	TASK_IDLE = 0x402,
	TASK_RTLOCK_WAIT = 0x1000,
	TASK_FROZEN = 0x8000,
};

/* The highest reported bit decides, as in /proc. */
static const char *state_letter(uint64_t state, uint64_t exit_state)
{
	static const char letters[][2] = { "R", "S", "D", "T", "t", "X", "Z", "P" };
	size_t index = 0;

	if ((state & TASK_IDLE) == TASK_IDLE)
		return "I";
	if (state & (TASK_RTLOCK_WAIT | TASK_FROZEN))
		state = TASK_UNINTERRUPTIBLE;
	for (uint64_t bits = (state | exit_state) & TASK_REPORT; bits; bits >>= 1)
		index++;
	return letters[index];
}

/* With KTI_UNKNOWN for `cpu`, the task says which it last ran on. */
static struct kti_error *add_task(struct kti_object task, int cpu, bool cpu_is_offline,
				  struct kti_arena *arena, kti_threads *threads)
{
	struct kti_error *err = NULL;
	/* RHEL 9 has both, and its thread_info.cpu stays 0. */
	const char *cpu_path = kti_has(task, "cpu") ? "cpu" : "thread_info.cpu";
	uint64_t state =
		kti_linux_read_intact(task, kti_has(task, "__state") ? "__state" : "state", &err);
	struct kti_thread thread = {
		.id = kti_arena_format(arena, "0x%" PRIx64, task.address),
		.tid = (int64_t)kti_linux_read_intact(task, "pid", &err),
		.pid = (int64_t)kti_read(task, "tgid", &err),
		.name = kti_read_text(task, "comm", arena, &err),
		.state = state_letter(state, kti_read(task, "exit_state", &err)),
		.cpu = cpu < 0 && kti_has(task, cpu_path) ? (int)kti_read(task, cpu_path, &err)
							  : cpu,
		.address = task.address,
	};

	thread.is_offline = cpu_is_offline && !thread.tid;
	if (!*thread.name)
		kti_linux_check_page(task.program, kti_member(task, "comm", &err).address, "comm",
				     &err);
	if (!err)
		*KTI_PUSH(arena, threads) = thread;
	return kti_error_wrap(err, "the task at 0x%" PRIx64, task.address);
}

/* Add each CPU's `curr` or `idle` task. */
static struct kti_error *add_cpu_tasks(struct kti_program *program, const char *member,
				       struct kti_arena *arena, kti_threads *threads)
{
	kti_cpus cpus = { 0 };
	struct kti_error *first = kti_linux_cpus(program, arena, &cpus);

	kti_program_prefer(program, "sched_init");
	KTI_EACH(cpu, &cpus) {
		struct kti_error *err = NULL;
		struct kti_object queue =
			kti_per_cpu(kti_variable(program, "runqueues", &err), *cpu, &err);
		struct kti_object task = kti_follow(queue, member, &err);
		bool is_offline = kti_linux_is_offline(program, *cpu);

		/* A CPU gets its idle task only once the boot is well on its way. */
		if (!err && !task.address && !is_offline)
			kti_linux_check_page(program, kti_member(queue, member, &err).address,
					     member, &err);
		if (!err && task.address)
			err = add_task(task, (int)*cpu, is_offline, arena, threads);
		kti_fail(&first, kti_error_wrap(err, "the run queue of CPU %u", *cpu));
	}
	return first;
}

struct kti_error *kti_linux_running(struct kti_target *target, struct kti_arena *arena,
				    kti_threads *threads)
{
	KTI_TRY(kti_linux_prepare(&target->program, "start_kernel"));

	struct kti_error *err = add_cpu_tasks(&target->program, "curr", arena, threads);

	KTI_EACH(thread, threads)
		thread->on_cpu = !thread->is_offline;
	return err;
}

static struct kti_error *add_process(struct kti_object leader, struct kti_arena *arena,
				     kti_threads *threads)
{
	struct kti_error *err = add_task(leader, KTI_UNKNOWN, false, arena, threads);
	struct kti_object head = kti_member(leader, "signal.thread_head", &err);
	kti_objects tasks = { 0 };

	if (!err)
		err = kti_error_wrap(
			kti_list_collect(head, "task_struct", "thread_node", arena, &tasks),
			"the threads of process %" PRId64, KTI_LAST(threads)->pid);
	KTI_EACH(task, &tasks)
		if (task->address != leader.address)
			kti_fail(&err, add_task(*task, KTI_UNKNOWN, false, arena, threads));
	return err;
}

static void mark_running(struct kti_thread *running, struct kti_arena *arena, kti_threads *threads)
{
	KTI_EACH(thread, threads) {
		if (thread->address == running->address) {
			*thread = *running;
			return;
		}
	}
	/* It has left the lists on its way out, or they are broken. */
	*KTI_PUSH(arena, threads) = *running;
}

/* It is set from before a task is switched in until after it is switched out. */
static bool claims_cpu(struct kti_object task, struct kti_error **err)
{
	return kti_has(task, "on_cpu") && kti_read(task, "on_cpu", err);
}

/* Where a run queue is lost, its running task must not pass for a sleeping one. */
static void ask_tasks(struct kti_program *program, kti_threads *threads)
{
	KTI_EACH(thread, threads) {
		struct kti_error *err = NULL;

		thread->on_cpu |=
			!thread->is_offline &&
			claims_cpu(kti_struct_at(program, "task_struct", thread->address, &err),
				   &err);
		kti_error_free(err);
	}
}

struct kti_error *kti_linux_threads(struct kti_target *target, struct kti_arena *arena,
				    kti_threads *threads)
{
	struct kti_program *program = &target->program;
	kti_objects leaders = { 0 };
	kti_threads running = { 0 };

	KTI_TRY(kti_linux_prepare(program, "start_kernel"));

	struct kti_error *err = NULL;
	struct kti_object head =
		kti_member(kti_variable(program, "init_task", &err), "tasks", &err);

	if (!err)
		err = kti_error_wrap(
			kti_list_collect(head, "task_struct", "tasks", arena, &leaders),
			"the list of processes");
	kti_fail(&err, add_cpu_tasks(program, "idle", arena, threads));
	KTI_EACH(leader, &leaders)
		kti_report_damage(program->report, add_process(*leader, arena, threads));

	struct kti_error *queues = kti_linux_running(target, arena, &running);

	KTI_EACH(thread, &running)
		mark_running(thread, arena, threads);
	if (queues)
		ask_tasks(program, threads);
	kti_fail(&err, queues);
	return err;
}

/* Without kdump, the other CPUs are stopped by an interrupt whose handler never returns. */
static void skip_stopping(struct kti_stack *stack)
{
	static const char *const stoppers[] = { "stop_this_cpu", "local_cpu_stop", "ipi_cpu_stop",
						NULL };
	bool stopping = false;

	for (size_t i = 0; i < stack->frames.count; i++) {
		const struct kti_frame *frame = &stack->frames.items[i];

		if (stopping && frame->interrupted) {
			stack->own_from = i;
			return;
		}
		stopping |= frame->function && kti_starts_with_any(frame->function, stoppers);
	}
	if (stopping && stack->from_user)
		stack->own_from = stack->frames.count;
}

/* The stack pointer has reached the guard page below the stack, or the kernel has found so. */
static bool has_overflowed(struct kti_program *program, const struct kti_stack *stack,
			   uint64_t base)
{
	static const char *const handlers[] = { "handle_stack_overflow", "handle_bad_stack", NULL };

	KTI_EACH(frame, &stack->frames)
		if ((frame->regs && kti_regs_has(frame->regs, program->arch->sp) && base &&
		     base - frame->regs->value[program->arch->sp] <
			     kti_linux_of(program)->page_size / 2) ||
		    (frame->function && kti_starts_with_any(frame->function, handlers)))
			return true;
	return false;
}

struct kti_error *kti_linux_prepare_stacks(struct kti_program *program)
{
	if (kti_linux_of(program)->knows_frame_types)
		return NULL;
	KTI_TRY(kti_linux_prepare(program, "copy_thread"));
	kti_program_prefer(program, "unwind_next_frame");
	kti_linux_of(program)->knows_frame_types = true;
	return NULL;
}

struct kti_error *kti_linux_stack(struct kti_target *target, const struct kti_thread *thread,
				  struct kti_arena *arena, struct kti_stack *stack)
{
	struct kti_program *program = &target->program;
	const struct kti_linux_arch *arch = kti_linux_of(program)->arch;
	struct kti_error *err = NULL;
	struct kti_object task = kti_struct_at(program, "task_struct", thread->address, &err);
	struct kti_regs regs;

	*stack = (struct kti_stack){ 0 };
	kti_fail(&err, kti_linux_prepare_stacks(program));

	uint64_t base = kti_linux_read_intact(task, "stack", &err);

	if (thread->is_offline)
		stack->note = "its CPU is offline";
	else if (thread->on_cpu && !kti_linux_cpu_regs(program, (unsigned)thread->cpu, &regs))
		stack->note = "it was running, and the dump has no registers for its CPU";
	else if (!thread->on_cpu && !base && !err)
		stack->note = "it has exited, and its stack has been freed";
	else if (!thread->on_cpu && claims_cpu(task, &err))
		stack->note = "its CPU was switching tasks, so it may not have saved its registers";
	else if (!thread->on_cpu && !err)
		err = arch->switched_regs(task, &regs);
	if (err)
		stack->note = kti_arena_format(arena, "its stack cannot be read: %s", err->message);
	if (stack->note)
		return err;
	err = kti_unwind_task(program, thread->address, &regs, thread->on_cpu, arena, stack);
	if (arch->is_user_mode(&regs))
		stack->own_from = stack->frames.count;
	skip_stopping(stack);
	stack->overflowed = thread->on_cpu && has_overflowed(program, stack, base);
	return err;
}
