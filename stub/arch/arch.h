/* What libkt needs from an architecture. Each has a folder here, with a file for each group. */
#ifndef KT_STUB_ARCH_H
#define KT_STUB_ARCH_H

#include "remote/machine.h"
#include "stub/base/base.h"

/* Portable code sees struct kt_regs as an array of words, and calls an index a slot. */
#define KT_ARCH_SLOT(name) (offsetof(struct kt_regs, name) / sizeof(uintptr_t))
#define KT_ARCH_SLOTS (sizeof(struct kt_regs) / sizeof(uintptr_t))

static inline uintptr_t *kt_reg(struct kt_regs *regs, size_t slot)
{
	return (uintptr_t *)regs + slot;
}

/* inline.h defines:
 *
 *	KT_ARCH_ELF_MACHINE, KT_ARCH_CORE_REGS, KT_ARCH_TRIPLE
 *	KT_ARCH_PC, KT_ARCH_SP, KT_ARCH_FP: slots
 *	KT_ARCH_MODE: the slot that kt_arch_is_user_mode reads
 *	KT_ARCH_LINK: a slot, or 0 if calls push their return address
 *	KT_ARCH_FRAME_RECORD: from the frame pointer to the saved one and the return address
 *	KT_ARCH_MAX_BREAKPOINT: in bytes
 *	KT_ARCH_BREAKPOINT_ADVANCE: from kt_arch_break's instruction to its trap's pc
 *	KT_ARCH_MAX_POINTS: of hardware slots
 *
 *	bool kt_arch_is_user_mode(const struct kt_regs *regs);
 *	void kt_arch_break(void);
 *	bool kt_arch_local_swap(uint64_t *word, uint64_t old, uint64_t new);
 *		Atomic at least against this CPU's interrupts.
 *	uint64_t kt_arch_untag(uint64_t address);
 *	bool kt_arch_has_atomics(void);
 *		False while an atomic read-modify-write may abort, or never succeed.
 *	uintptr_t kt_arch_mask_the_rest(void);
 *	void kt_arch_unmask_the_rest(uintptr_t saved);
 *		All that can be masked and that kt_arch_mask_interrupts leaves open.
 *	void kt_arch_pc_moved(struct kt_regs *regs);
 *		Drop a trap's state that belonged to the instruction at its old pc.
 *	uintptr_t kt_arch_strip(uintptr_t address);
 *		A return address without its signature.
 *	bool kt_arch_signs(void);
 *		Whether the signing of return addresses is on.
 *	bool kt_arch_trap_steps(bool on);
 *		Set or clear this CPU's part of a KT_STEP_BY_TRAP, and return whether it was set.
 *
 * With 32-bit pointers it also defines these, for stub/base/atomic.h. Each is atomic against other
 * CPUs and against whatever can interrupt it. A load acquires, a store releases, and a swap does
 * both. The word is aligned to 8, and is in writable memory.
 *
 *	uint64_t kt_arch_load64(const uint64_t *word);
 *	void kt_arch_store64(uint64_t *word, uint64_t value);
 *	bool kt_arch_swap64(uint64_t *word, uint64_t old, uint64_t new); */
#if defined(__x86_64__)
#include "stub/arch/x86_64/inline.h"
#elif defined(__i386__)
#include "stub/arch/i386/inline.h"
#elif defined(__aarch64__)
#include "stub/arch/aarch64/inline.h"
#elif defined(__arm__)
#include "stub/arch/cortex-m/inline.h"
#elif __riscv_xlen == 32
#include "stub/arch/riscv32/inline.h"
#else
#include "stub/arch/riscv64/inline.h"
#endif

/* inline.h may also define:
 *
 *	KT_ARCH_CODE_MODE_BITS: set in a pointer to a function, but not in its address
 *	KT_ARCH_GDB_DEFAULT: gdb's name for it, if that alone implies kt_arch_machine's registers
 *	KT_ARCH_FPB: the address of a breakpoint unit for code in flash
 *	KT_ARCH_SAVES_STACKS: 1 if code keeps no frame chain, and then this too:
 *
 *	uintptr_t kt_arch_second_stack(const struct kt_regs *regs, uint64_t known_regs);
 *		The stack pointer of what a handler interrupted on another stack, or 0. */
#ifndef KT_ARCH_CODE_MODE_BITS
#define KT_ARCH_CODE_MODE_BITS 0
#endif
#ifndef KT_ARCH_FPB
#define KT_ARCH_FPB 0
#endif
#ifndef KT_ARCH_SAVES_STACKS
#define KT_ARCH_SAVES_STACKS 0
#define kt_arch_second_stack(regs, known_regs) 0
#endif

#define KT_CODE_ADDRESS(function) ((uintptr_t)(function) & ~(uintptr_t)KT_ARCH_CODE_MODE_BITS)

/* Marks a function that is written in assembly and has arguments. inline.h may define it. */
#ifndef KT_ASM_ABI
#define KT_ASM_ABI
#endif

/* The bits that a signature replaces in an address of the upper or the lower half. 0 if this CPU
 * cannot sign. */
static inline uint64_t kt_signature_mask(bool upper_half)
{
	const uintptr_t half = (uintptr_t)((uint64_t)1 << 55), address = upper_half ? half : ~half;

	return address ^ kt_arch_strip(address);
}

/* gdb has one mask, which is to be that of the kernel's half. Before gdb 14 a mask spoils the
 * addresses of the upper half, so a kernel that does not sign gives none. */
static inline uint64_t kt_kernel_signature_mask(void)
{
	return kt_arch_signs() ? kt_signature_mask((intptr_t)kt_port_read < 0) : 0;
}

/* ---- cpu.c: for stopping the world */

void kt_arch_relax(void);
/* Discard the instructions that this CPU has fetched, since another CPU may have changed them. */
void kt_arch_sync_code(void);
/* Returns what kt_arch_restore_interrupts takes. */
uintptr_t kt_arch_mask_interrupts(void);
void kt_arch_restore_interrupts(uintptr_t saved);

/* Fill in KT_REGS_SWITCHED as they will be when this call has returned. */
KT_ASM_ABI void kt_arch_capture(struct kt_regs *regs);

/* Call run(arg), on the given stack unless that is NULL, and return true. While it runs,
 * kt_arch_abandon(*mark) makes this call return false at once. */
KT_ASM_ABI bool kt_arch_call(void (*run)(void *), void *arg, void *stack_top, uintptr_t *mark);
KT_ASM_ABI KT_NORETURN void kt_arch_abandon(uintptr_t mark);

/* Change a trap's registers so that resuming them calls kt_arch_abandon(mark), with no step. */
void kt_arch_abandon_on_return(struct kt_regs *regs, uintptr_t mark);

#define KT_ASM_FUNCTION(name) ".globl " #name "\n.type " #name ", %function\n" #name ":\n"
#define KT_ASM_END(name) ".size " #name ", . - " #name "\n"

/* Unwind information, if the compiler writes some too. */
#ifdef __GCC_HAVE_DWARF2_CFI_ASM
#define KT_CFI(directives) directives "\n"
#else
#define KT_CFI(directives)
#endif

/* ---- debug.c: for gdb */

extern const struct kt_remote_machine kt_arch_machine;

/* Rows for that. */
#define KT_GENERAL_REGS(first, count, size, type, name)                                           \
	{                                                                                         \
		first, count, size, type, KT_REMOTE_GENERAL, size, offsetof(struct kt_regs, name) \
	}
#define KT_FLOAT_REGS(count, size, type, kept, offset)              \
	{                                                           \
		0, count, size, type, KT_REMOTE_FLOAT, kept, offset \
	}

/* Store the breakpoint instruction of gdb's `kind`, and return its size; 0 if there is none. Kind 0
 * fits any instruction. */
size_t kt_arch_breakpoint(unsigned kind, uint8_t code[KT_ARCH_MAX_BREAKPOINT]);

/* If memory holds a breakpoint instruction at that address, the address after it; else 0. */
uintptr_t kt_arch_after_breakpoint(uintptr_t address);

enum kt_step_way {
	KT_STEP_NONE,
	KT_STEP_BY_TRAP, /* the hardware raises KT_TRAP_DEBUG after one instruction */
	KT_STEP_SHORT,   /* a breakpoint at `next` is hit after one instruction */
	/* The thread comes to `next` perhaps much later, and on another CPU, as after a system
	 * call. Nothing is masked, and the functions below are not called. */
	KT_STEP_LONG,
};

/* How to step the next instruction. `instead` is where to go if `next` can have no breakpoint, or
 * 0. */
struct kt_step_plan {
	enum kt_step_way way;
	uintptr_t next, instead;
};

struct kt_step_plan kt_arch_plan_step(const struct kt_regs *regs);

struct kt_arch_step {
	uintptr_t pc;
	uintptr_t saved;
	uint8_t kind;

	/* A trap ends a reservation, so a stepped store-exclusive is emulated: it succeeds if
	 * memory is as the stepped load found it. These last from one step to the next. */
	uintptr_t reserved_at;
	uint64_t reserved[2];
	uint8_t reserved_size;

	uintptr_t stored_at; /* if this step is such a store, which no watchpoint has seen */
};

/* Make the registers run one instruction, with no interrupt. */
void kt_arch_step_begin(struct kt_regs *regs, struct kt_arch_step *step);
/* Undo what that changed, whether or not the instruction has run. */
void kt_arch_step_end(struct kt_regs *regs, struct kt_arch_step *step);
/* Whether the code at `pc` comes to a store-exclusive before any load-exclusive. */
bool kt_arch_is_in_exclusive(uintptr_t pc);

/* ---- debug.c: whose a KT_TRAP_DEBUG is. `step` is this CPU's KT_STEP_BY_TRAP, or NULL. */

struct kt_debug_causes {
	bool step, kernel;
};

/* Call this after kt_arch_point_hit. It clears the status of the step, and keeps the kernel's. */
struct kt_debug_causes kt_arch_debug_causes(const struct kt_arch_step *step);

/* ---- debug.c, on x86 alone. Elsewhere a trap reports its own instruction, and masks every
 * other trap until the port has offered it. */

#ifdef KT_ARCH_X86
/* The address of the instruction that raised a breakpoint trap. */
uintptr_t kt_arch_breakpoint_address(const struct kt_regs *regs);

/* False if a stop has caught the CPU in some trap, with the step's own still to come. */
bool kt_arch_step_can_end(const struct kt_regs *regs, const struct kt_arch_step *step);

/* Whether a KT_TRAP_DEBUG has interrupted the entry code of the step's own trap, which is left to
 * deal with it. */
bool kt_arch_debug_is_early(const struct kt_regs *regs, const struct kt_arch_step *step);

/* Make the registers go on past whatever raised a KT_TRAP_DEBUG. */
void kt_arch_debug_ignore(struct kt_regs *regs);
#else
#define kt_arch_breakpoint_address(regs) (*kt_reg(regs, KT_ARCH_PC))
#define kt_arch_step_can_end(regs, step) true
#define kt_arch_debug_is_early(regs, step) false
#define kt_arch_debug_ignore(regs) ((void)(regs))
#endif

/* ---- hardware.c: for gdb's hardware breakpoints and watchpoints */

/* As the protocol numbers them. */
enum kt_point_type {
	KT_POINT_UNUSED,
	KT_POINT_EXECUTE,
	KT_POINT_WRITE,
	KT_POINT_READ,
	KT_POINT_ACCESS,
};

struct kt_point {
	uint64_t address;
	uint8_t size; /* 1, 2, 4 or 8, and the address is a multiple of it */
	uint8_t type;
};

bool kt_arch_slot_takes(unsigned slot, enum kt_point_type type);

/* A bit for each slot that is enabled on this CPU. Within libkt those are the kernel's. */
unsigned kt_arch_enabled_slots(void);

/* Set the given slots of this CPU from their places among KT_ARCH_MAX_POINTS points, or with NULL
 * turn them off. The other slots are left alone. */
void kt_arch_load_points(const struct kt_point *points, unsigned slots);

/* In KT_TRAP_DEBUG: which of the points raised it, or KT_STALE_POINT for one that is gone, or
 * KT_NO_POINT. It clears the status of those. */
#define KT_NO_POINT (-1)
#define KT_STALE_POINT (-2)
int kt_arch_point_hit(const struct kt_regs *regs, const struct kt_point *points,
		      const struct kt_arch_step *step);

/* ---- dump.c: for panics */

const char *kt_arch_reg_name(size_t slot);

/* Lay the registers out as in Linux's NT_PRSTATUS note. `out` starts as zeros. */
void kt_arch_core_regs(const struct kt_regs *regs, uintptr_t out[KT_ARCH_CORE_REGS]);

#endif
