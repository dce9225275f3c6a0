/* Where a kernel's instructions lead: each architecture's flow.c. */
#ifndef KT_STUB_ARCH_FLOW_H
#define KT_STUB_ARCH_FLOW_H

#include "stub/arch/arch.h"

enum kt_flow_kind {
	KT_FLOW_ENDS,    /* it traps, or cannot be read or decoded */
	KT_FLOW_GOES_ON, /* a call through a register too */
	KT_FLOW_BRANCHES,
	KT_FLOW_JUMPS,
	KT_FLOW_CALLS,
	KT_FLOW_RETURNS, /* or jumps through a register */
};

struct kt_flow {
	enum kt_flow_kind kind;
	unsigned size;
	uintptr_t target;
};

struct kt_flow kt_arch_flow(uintptr_t pc);

/* What an instruction does with the registers in which a trap leaves its pc and its cause. */
enum kt_trap_use {
	KT_TRAP_USES_NONE,
	KT_TRAP_USES_OLD, /* it reads one, or returns from the trap */
	KT_TRAP_SETS_PC,  /* it sets where that return leads */
	KT_TRAP_SETS_VECTOR,
};

enum kt_trap_use kt_arch_trap_use(uintptr_t pc);

/* Where this CPU enters the kernel. Vector 0 is for a breakpoint in kernel mode, and the others for
 * the debugger's other exceptions. 0 after the last. */
uintptr_t kt_arch_vector(unsigned index);

#endif
