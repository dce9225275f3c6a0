/* A task's backtrace, from the registers that its CPU or its last switch saved. */
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/lib/wiped.h"
#include "inspect/os/linux/sched/tasks.h"
#include "inspect/os/linux/sched/threads.h"

/* How many threads ahead a task_struct is expected, and then the stack that it points to. */
#define TASK_LEAD 24
#define STACK_LEAD 12

/* Without kdump, the other CPUs are stopped by an interrupt whose handler never returns. */
static void skip_stopping(struct kti_stack *stack)
{
	static const char *const stoppers[] = {
		"stop_this_cpu",     "local_cpu_stop", "ipi_cpu_stop", "ipi_stop",
		"nmi_stop_this_cpu", "smp_stop_cpu",   NULL,
	};
	bool stopping = false;

	for (size_t i = 0; i < stack->frames.count; i++) {
		const struct kti_frame *frame = &stack->frames.items[i];

		if (stopping && frame->interrupted) {
			stack->own_from = i;
			return;
		}
		stopping |= frame->function && kti_starts_with_any(frame->function, stoppers);
		/* s390's is inlined into a handler that otherwise only calls others. */
		stopping |= frame->function && !strcmp(frame->function, "smp_handle_ext_call") &&
			    (!i || (frame[-1].function && strstr(frame[-1].function, "pcpu_sigp")));
	}
	if (stopping && stack->from_user)
		stack->own_from = stack->frames.count;
}

/* The stack pointer has reached the guard page below the stack, or the kernel has found so. */
static bool has_overflowed(struct kti_program *program, const struct kti_stack *stack,
			   uint64_t base)
{
	static const char *const handlers[] = { "handle_stack_overflow", "handle_bad_stack",
						"kernel_stack_overflow", NULL };

	KTI_EACH(frame, &stack->frames)
		if ((frame->regs && kti_regs_has(frame->regs, program->arch->sp) && base &&
		     base - frame->regs->value[program->arch->sp] <
			     kti_linux_of(program)->page_size / 2) ||
		    (frame->function && kti_starts_with_any(frame->function, handlers)))
			return true;
	return false;
}

void kti_linux_expect_stacks(struct kti_program *program, const struct kti_thread *threads,
			     size_t count)
{
	if (count <= TASK_LEAD || !program->memory->expect)
		return;

	struct kti_query q = { .program = program, .arena = &program->arena };
	struct kti_object task = kti_linux_task_of(&q, &threads[TASK_LEAD]);
	uint64_t base = kti_read(&q, kti_linux_task_of(&q, &threads[STACK_LEAD]), "stack");
	uint64_t addresses[] = { task.address, kti_member(&q, task, "thread").address,
				 base + kti_linux_stack_size(&q) - 1 };

	for (size_t i = 0; i < KTI_COUNT(addresses) && !q.error; i++)
		kti_memory_expect(program->memory, (struct kti_span){ addresses[i], 1 });
	kti_error_free(q.error);
}

#define RACE_TRIES 3

static void unwind(struct kti_query *q, const struct kti_thread *thread, struct kti_stack *stack)
{
	struct kti_program *program = q->program;
	const struct kti_linux_arch *arch = kti_linux_of(program)->arch;
	struct kti_object task =
		thread->address ? kti_linux_task_of(q, thread) : (struct kti_object){ 0 };
	uint64_t base = thread->address ? kti_linux_read_intact(q, task, "stack") : 0;
	struct kti_regs regs;

	*stack = (struct kti_stack){ 0 };
	if (thread->is_offline)
		stack->note = "its CPU is offline";
	else if (thread->on_cpu && program->memory->is_changing)
		stack->note = "it is running, so it has no saved registers";
	else if (thread->on_cpu && !kti_linux_cpu_regs(program, (unsigned)thread->cpu, &regs))
		stack->note = "it was running, and the dump has no registers for its CPU";
	else if (!thread->on_cpu && !base)
		stack->note = "it has exited, and its stack has been freed";
	else if (!thread->on_cpu && kti_linux_claims_cpu(q, task))
		stack->note = "its CPU was switching tasks, so it may not have saved its registers";
	else if (!thread->on_cpu && !q->error)
		kti_check(q, arch->switched_regs(task, &regs));
	if (q->error)
		stack->note = kti_arena_format(q->arena, "its stack cannot be read: %s",
					       q->error->message);
	if (stack->note)
		return;
	kti_check(q, kti_unwind_task(program, thread->address, &regs, thread->on_cpu, q->arena,
				     stack));
	if (arch->is_user_mode(&regs))
		stack->own_from = stack->frames.count;
	skip_stopping(stack);
	stack->overflowed = thread->on_cpu && has_overflowed(program, stack, base);
}

static uint64_t switches(struct kti_query *q, struct kti_object task)
{
	return kti_read(q, task, "nvcsw") + kti_read(q, task, "nivcsw");
}

/* The stack of a thread that ran meanwhile may be a mixture of two, and still unwind. A thread that
 * ran is on a CPU, or has been switched out again. */
static void unwind_racing(struct kti_query *q, const struct kti_thread *thread,
			  struct kti_stack *stack)
{
	struct kti_object task = kti_linux_task_of(q, thread);

	for (int i = 0; i < RACE_TRIES && !q->error; i++) {
		struct kti_query attempt = kti_query_of(q->program, q->arena);
		uint64_t before = switches(q, task);

		unwind(&attempt, thread, stack);

		bool has_run = (stack->frames.count && kti_linux_claims_cpu(q, task)) ||
			       switches(q, task) != before;
		bool is_gone = (int64_t)kti_read(q, task, "pid") != thread->tid;

		if (!has_run && !is_gone) {
			kti_check(q, attempt.error);
			return;
		}
		kti_error_free(attempt.error);
	}
	*stack = (struct kti_stack){ .note = "it ran, and its stack changed while it was read" };
}

void kti_linux_stack(struct kti_query *q, const struct kti_thread *thread, struct kti_stack *stack)
{
	if (thread->stack)
		*stack = *thread->stack;
	else if (q->program->memory->is_changing && !thread->on_cpu)
		unwind_racing(q, thread, stack);
	else
		unwind(q, thread, stack);
}
