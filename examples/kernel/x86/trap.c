#include "trap.h"
#include "x86.h"

enum {
	FAULT_WRITE = 1 << 1,
	FAULT_FETCH = 1 << 4,
};

NO_BREAK void kt_port_debug_trap(enum kt_trap trap, struct kt_regs *regs)
{
	kernel_debug_trap(trap, regs, regs->cs == USER_CODE);
}

void x86_trap(struct trap_frame *frame)
{
	struct kt_regs regs;
	struct trap trap = { .kind = TRAP_OTHER,
			     .from_user = frame->cs == USER_CODE,
			     .args = SYSCALL_ARGS(regs),
			     .result = SYSCALL_RESULT(regs),
			     .access = frame->error & FAULT_FETCH   ? "jump to"
				       : frame->error & FAULT_WRITE ? "write to"
								    : "read of",
			     .number = frame->vector,
			     .code = frame->error };

	__asm__ volatile("mov %%cr2, %0" : "=r"(trap.address));
	switch (frame->vector) {
	case VECTOR_SPURIOUS:
		return;
	case VECTOR_TIMER:
		x86_end_of_interrupt();
		trap.kind = TRAP_TIMER;
		break;
	case VECTOR_SYSCALL:
		trap.kind = TRAP_SYSCALL;
		break;
	case VECTOR_PAGE_FAULT:
		trap.kind = TRAP_PAGE_FAULT;
		break;
	case VECTOR_DOUBLE_FAULT: /* which is raised when there is no stack for a page fault */
		if (trap.address - STACK_POINTER(frame) + PAGE_SIZE < 2 * PAGE_SIZE)
			trap.kind = TRAP_STACK_OVERFLOW;
	}
	COPY_REGS(&regs, frame);
	kernel_trap(&regs, &trap);
	COPY_REGS(frame, &regs);
}
