#include "stub/base/frames.h"

#include "stub/base/probed.h"

static uintptr_t plain_return(uintptr_t address)
{
	return kt_true_return(kt_arch_strip(address));
}

void kt_stacks_of(uintptr_t thread, const struct kt_regs *regs, uint64_t known_regs,
		  struct kt_stack *kernel, struct kt_stack *user)
{
	struct kt_regs saved = { 0 };

	*kernel = kt_stack_at(regs, known_regs);
	*user = (struct kt_stack){ 0 };
	if (known_regs >> KT_ARCH_MODE & 1 && kt_arch_is_user_mode(regs)) {
		*user = *kernel;
		kernel->exists = false;
	} else if (thread && kt_port_user_regs(thread, &saved)) {
		*user = kt_stack_at(&saved, KT_REGS_ALL);
		kernel->user_pc = user->pc;
		kernel->user_fp = user->fp;
	}
	user->is_user = true;
	user->thread = thread;
}

bool kt_stack_top(const struct kt_stack *stack, void *top)
{
	uintptr_t words[KT_STACK_TOP_SIZE / sizeof(uintptr_t)] = { stack->link };
	bool exists = KT_ARCH_LINK ? stack->link != 0
				   : kt_stack_read(stack, words, stack->sp, sizeof(words)) >=
					     sizeof(*words);

	for (size_t i = 0; i < KT_COUNT(words); i++)
		words[i] = plain_return(words[i]);
	__builtin_memcpy(top, words, sizeof(words));
	return exists;
}

/* On RISC-V gcc gives a leaf only the caller's frame pointer, where the return address would be. */
static uintptr_t past_leaf(const struct kt_stack *stack, uintptr_t fp)
{
	const uintptr_t largest_frame = 16384;
	uintptr_t word = 0;

	if (KT_ARCH_FRAME_RECORD && fp)
		kt_stack_read(stack, &word, fp - sizeof(word), sizeof(word));
	return word > fp && word - fp < largest_frame && word % 16 == 0 ? word : fp;
}

/* A caller's frame need not lie higher: a trap may have changed stacks. */
bool kt_stack_step(const struct kt_stack *stack, uintptr_t *pc, uintptr_t *fp)
{
	struct {
		uintptr_t fp, pc;
	} caller;

	if (KT_ARCH_SAVES_STACKS)
		return false;
	if (!stack->user_pc || *fp != stack->user_fp)
		*fp = past_leaf(stack, *fp);
	if (!*fp || *fp % sizeof(*fp) || (stack->user_pc && *fp == stack->user_fp) ||
	    kt_stack_read(stack, &caller, *fp + KT_ARCH_FRAME_RECORD, sizeof(caller)) <
		    sizeof(caller) ||
	    !caller.pc || caller.fp == *fp || caller.pc == stack->user_pc)
		return false;
	*pc = plain_return(caller.pc);
	*fp = caller.fp;
	return true;
}

size_t kt_stack_walk(const struct kt_stack *stack, uint64_t *pcs, size_t room, bool *cut)
{
	uintptr_t pc = plain_return(stack->pc), fp = stack->fp;
	size_t count = 0;

	for (*cut = stack->exists; *cut && count < room; *cut = kt_stack_step(stack, &pc, &fp))
		pcs[count++] = pc;
	return count;
}
