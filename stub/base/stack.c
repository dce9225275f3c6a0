/* The part of frames.h that finds and reads a stack, but does not walk it. */
#include "stub/base/frames.h"

static uintptr_t known(const struct kt_regs *regs, uint64_t known_regs, size_t slot)
{
	return (KT_ARCH_SLOTS <= 32 ? (uint32_t)known_regs >> slot : known_regs >> slot) & 1
		       ? ((const uintptr_t *)regs)[slot]
		       : 0;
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

	if (KT_IS_SMALL || !is_in_region(index, address, &exists)) {
		for (index = 0; !is_in_region(index, address, &exists); index++)
			if (!exists || index == KT_MAX_REGIONS)
				return false;
		if (!KT_IS_SMALL)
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
