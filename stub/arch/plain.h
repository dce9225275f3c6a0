/* The part of inline.h for an architecture that has no tagged or signed pointers, no second mask of
 * interrupts, and no state of a step or a branch outside its trap's registers. */
#ifndef KT_STUB_ARCH_PLAIN_H
#define KT_STUB_ARCH_PLAIN_H

static inline uint64_t kt_arch_untag(uint64_t address)
{
	return address;
}

static inline bool kt_arch_has_atomics(void)
{
	return true;
}

static inline uintptr_t kt_arch_mask_the_rest(void)
{
	return 0;
}

static inline void kt_arch_unmask_the_rest(uintptr_t saved)
{
	(void)saved;
}

static inline uintptr_t kt_arch_strip(uintptr_t address)
{
	return address;
}

static inline bool kt_arch_signs(void)
{
	return false;
}

#ifndef KT_ARCH_MOVES_PC
static inline void kt_arch_pc_moved(struct kt_regs *regs)
{
	(void)regs;
}
#endif

static inline bool kt_arch_trap_steps(bool on)
{
	(void)on;
	return false;
}

#endif
