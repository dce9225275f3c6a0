/* What an instruction does to the registers, read from the text that libopcodes gives for it. */
#ifndef KTI_ARCH_EFFECT_H
#define KTI_ARCH_EFFECT_H

#include "inspect/arch/access.h"

enum kti_flow {
	KTI_FLOW_PLAIN, /* only here is `written` whole; elsewhere it is so for callee-saved
			   registers */
	KTI_FLOW_OTHER,
	KTI_FLOW_BRANCH, /* a call, or a jump that is conditional or indirect */
	KTI_FLOW_JUMP,
	KTI_FLOW_RETURN,
	KTI_FLOW_BREAK, /* padding, unless it is a breakpoint that hides an instruction */
	KTI_FLOW_UNKNOWN,
};

struct kti_effect {
	enum kti_flow flow;
	uint64_t written;  /* a bit for each register that it may change */
	bool restores;     /* it loads those from the stack */
	int64_t sp_change; /* if that is known; the stack pointer is then not in `written` */
	/* If `size` is not 0, it copies that many low bytes of one register to another. */
	struct {
		unsigned from, to, size;
	} copy;
	/* The registers that it stores in consecutive words, from `at` above the old stack pointer.
	 */
	struct {
		unsigned regs[2], count;
		int64_t at;
	} save;
};

#endif
