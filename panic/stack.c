#include "panic/stack.h"

struct split {
	const struct kt_thread_walk *walk;
	uintptr_t thread;
	struct kt_stack kernel, user;
};

static void split_stack(void *arg)
{
	struct split *split = arg;
	const struct kt_thread *thread = &split->walk->thread;

	kt_stacks_of(split->thread, &thread->regs, thread->known_regs, &split->kernel,
		     &split->user);
}

struct kt_stack kt_kernel_stack(const struct kt_thread_walk *walk)
{
	if (KT_IS_SMALL)
		return kt_stack_at(&walk->thread.regs, walk->thread.known_regs);

	struct split split = { .walk = walk, .thread = walk->handle };

	/* A corrupt thread must not cost its backtrace. */
	if (!kt_stop_try(split_stack, &split)) {
		split.thread = 0;
		split_stack(&split);
	}
	return split.kernel.exists || !split.user.exists
		       ? split.kernel
		       : (struct kt_stack){ .pc = split.user.pc, .exists = true };
}
