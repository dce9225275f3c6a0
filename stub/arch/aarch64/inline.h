#ifndef KT_STUB_ARCH_AARCH64_INLINE_H
#define KT_STUB_ARCH_AARCH64_INLINE_H

#define KT_ARCH_ELF_MACHINE 183
#define KT_ARCH_CORE_REGS 34
#define KT_ARCH_TRIPLE "aarch64-unknown-none"
#define KT_ARCH_MAX_BREAKPOINT 4
#define KT_ARCH_BREAKPOINT_ADVANCE 0
#define KT_ARCH_MAX_POINTS 16 /* eight for breakpoints, and then eight for watchpoints */

#define KT_ARCH_PC KT_ARCH_SLOT(pc)
#define KT_ARCH_SP KT_ARCH_SLOT(sp)
#define KT_ARCH_FP KT_ARCH_SLOT(x29)
#define KT_ARCH_MODE KT_ARCH_SLOT(pstate)
#define KT_ARCH_LINK KT_ARCH_SLOT(x30)
#define KT_ARCH_FRAME_RECORD 0

#define KT_ARM_READ(name, variable) __asm__ volatile("mrs %0, " #name : "=r"(variable))
#define KT_ARM_WRITE(name, value) \
	__asm__ volatile("msr " #name ", %0" : : "r"((uint64_t)(value)) : "memory")

/* Bits of PSTATE, and of MDSCR_EL1. */
#define KT_ARM_MASK_FIQ 0x40UL
#define KT_ARM_MASK_IRQ 0x80UL
#define KT_ARM_MASK_DEBUG 0x200UL
#define KT_ARM_BRANCH_TYPE 0xc00UL
#define KT_ARM_STEPS 1UL
#define KT_ARM_DEBUGS_KERNEL 0x2000UL
#define KT_ARM_HAS_POINTS 0x8000UL

static inline bool kt_arch_is_user_mode(const struct kt_regs *regs)
{
	return !(regs->pstate & 0xc);
}

static inline void kt_arch_break(void)
{
	__asm__ volatile("brk #0" ::: "memory");
}

static inline bool kt_arch_local_swap(uint64_t *word, uint64_t old, uint64_t new)
{
	return __atomic_compare_exchange_n(word, &old, new, false, __ATOMIC_ACQ_REL,
					   __ATOMIC_RELAXED);
}

/* Exclusives are sure to work only on cacheable memory. */
static inline bool kt_arch_has_atomics(void)
{
	const uint64_t mmu_and_data_cache = 5;
	uint64_t control;

	KT_ARM_READ(sctlr_el1, control);
	return (control & mmu_and_data_cache) == mmu_and_data_cache;
}

static inline uintptr_t kt_arch_mask_the_rest(void)
{
	uintptr_t masks;

	KT_ARM_READ(daif, masks);
	__asm__ volatile("msr daifset, #15" ::: "memory");
	return masks;
}

/* A step that is set up must wait for the return from the trap. */
static inline void kt_arch_unmask_the_rest(uintptr_t saved)
{
	uint64_t control;

	KT_ARM_READ(mdscr_el1, control);
	KT_ARM_WRITE(daif, saved | (control & KT_ARM_STEPS ? KT_ARM_MASK_DEBUG : 0));
}

/* xpaclri, which is a no-op on a CPU that cannot sign. */
static inline uintptr_t kt_arch_strip(uintptr_t address)
{
	__asm__("mov x30, %0; hint #7; mov %0, x30" : "+r"(address) : : "x30");
	return address;
}

static inline bool kt_arch_signs(void)
{
	const uint64_t either_key = 3UL << 30;
	uint64_t control;

	KT_ARM_READ(sctlr_el1, control);
	return control & either_key;
}

/* After an indirect branch, BTYPE makes any instruction but a landing pad fault. */
static inline void kt_arch_pc_moved(struct kt_regs *regs)
{
	regs->pstate &= ~KT_ARM_BRANCH_TYPE;
}

/* Returns whether that bit of MDSCR_EL1 was set. Debug exceptions are locked out from reset until
 * the OS lock is cleared. */
static inline bool kt_arm_set_debug(uint64_t bit, bool on)
{
	uint64_t control;

	KT_ARM_READ(mdscr_el1, control);
	if (on)
		KT_ARM_WRITE(oslar_el1, 0);
	KT_ARM_WRITE(mdscr_el1, on ? control | bit | KT_ARM_DEBUGS_KERNEL : control & ~bit);
	__asm__ volatile("isb" ::: "memory");
	return control & bit;
}

static inline bool kt_arch_trap_steps(bool on)
{
	return kt_arm_set_debug(KT_ARM_STEPS, on);
}

/* Classes of debug exception, without the low bit, which tells from which level. */
#define KT_ARM_CLASS(syndrome) ((syndrome) >> 26 & 0x3e)
#define KT_ARM_BREAKPOINT 0x30
#define KT_ARM_STEP 0x32
#define KT_ARM_WATCHPOINT 0x34

/* Bit 55 says which half an address is in, and the byte above it may be a tag. */
static inline uint64_t kt_arch_untag(uint64_t address)
{
	return (uint64_t)((int64_t)(address << 8) >> 8);
}

#endif
