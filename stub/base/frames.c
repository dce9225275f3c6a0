#include "stub/base/frames.h"

#include "stub/base/probed.h"

static uintptr_t known(const struct kt_regs *regs, uint64_t known_regs, size_t slot)
{
	return known_regs >> slot & 1 ? ((const uintptr_t *)regs)[slot] : 0;
}

static uintptr_t plain_return(uintptr_t address)
{
	return kt_true_return(kt_arch_strip(address));
}

struct kt_stack kt_stack_at(const struct kt_regs *regs, uint64_t known_regs)
{
	return (struct kt_stack){ .pc = known(regs, known_regs, KT_ARCH_PC),
				  .sp = known(regs, known_regs, KT_ARCH_SP),
				  .fp = known(regs, known_regs, KT_ARCH_FP),
				  .link = KT_ARCH_LINK ? known(regs, known_regs, KT_ARCH_LINK) : 0,
				  .second_sp = kt_arch_second_stack(regs, known_regs),
				  .is_interrupted = KT_ARCH_LINK && known_regs >> KT_ARCH_LINK & 1,
				  .exists = known_regs >> KT_ARCH_PC & 1 };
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

static bool is_in_region(unsigned index, uintptr_t address, bool *exists)
{
	struct kt_region region = { 0 };

	*exists = kt_port_dump_region(index, &region);
	return *exists && address - region.address < region.size;
}

/* The port may be asked only about a page of its regions. The next is usually in the same one. */
static bool is_secret(uintptr_t address)
{
	static unsigned last;
	unsigned index = __atomic_load_n(&last, __ATOMIC_RELAXED);
	bool exists;

	if (!is_in_region(index, address, &exists)) {
		for (index = 0; !is_in_region(index, address, &exists); index++)
			if (!exists || index == KT_MAX_REGIONS)
				return false;
		__atomic_store_n(&last, index, __ATOMIC_RELAXED);
	}
	return kt_port_page_kind(address) == KT_PAGE_SECRET;
}

size_t kt_stack_read(const struct kt_stack *stack, void *dst, uintptr_t src, size_t len)
{
	size_t in_page = KT_PAGE_SIZE - src % KT_PAGE_SIZE;

	/* Without kt_port_user_regs, only this shows that a walk has come to a user's frames. */
	if (is_secret(src) || (!KT_ARCH_SAVES_STACKS && !stack->is_user &&
			       (intptr_t)stack->sp < 0 && (intptr_t)src >= 0))
		return 0;
	if (len > in_page && is_secret(src + in_page))
		len = in_page;
	return stack->is_user ? kt_port_user_read(stack->thread, dst, src, len)
			      : kt_port_read(dst, src, len);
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
