/* Every trap is offered to libkt first. */
#include <kt/panic.h>
#include <kt/trap.h>

#include "syscall.h"
#include "thread.h"
#include "x86.h"

enum {
	FAULT_WRITE = 1 << 1,
	FAULT_FETCH = 1 << 4,
};

/* clang-format off */
#define COPY_REGS(to, from) do { \
	(to)->rax = (from)->rax; (to)->rbx = (from)->rbx; (to)->rcx = (from)->rcx; \
	(to)->rdx = (from)->rdx; (to)->rsi = (from)->rsi; (to)->rdi = (from)->rdi; \
	(to)->rbp = (from)->rbp; (to)->rsp = (from)->rsp; (to)->r8 = (from)->r8; \
	(to)->r9 = (from)->r9; (to)->r10 = (from)->r10; (to)->r11 = (from)->r11; \
	(to)->r12 = (from)->r12; (to)->r13 = (from)->r13; (to)->r14 = (from)->r14; \
	(to)->r15 = (from)->r15; (to)->rip = (from)->rip; (to)->rflags = (from)->rflags; \
	(to)->cs = (from)->cs; (to)->ss = (from)->ss; \
} while (0)
/* clang-format on */

static bool offer(enum kt_trap trap, struct trap_frame *frame)
{
	struct kt_regs regs;

	COPY_REGS(&regs, frame);
	if (!kt_trap(trap, &regs))
		return false;
	COPY_REGS(frame, &regs);
	return true;
}

static KT_NORETURN void fatal(const struct trap_frame *frame)
{
	struct kt_regs regs;
	uint64_t address;

	__asm__ volatile("mov %%cr2, %0" : "=r"(address));
	COPY_REGS(&regs, frame);
	if (frame->vector == VECTOR_PAGE_FAULT)
		kt_panic_trap(&regs, "page fault: %s address 0x%lx",
			      frame->error & FAULT_FETCH   ? "jump to"
			      : frame->error & FAULT_WRITE ? "write to"
							   : "read of",
			      address);
	/* With no stack to report a page fault on, the CPU raises a double fault. */
	if (frame->vector == VECTOR_DOUBLE_FAULT &&
	    address - frame->rsp + PAGE_SIZE < 2 * PAGE_SIZE)
		kt_panic_trap(&regs, "stack overflow into the guard page at 0x%lx", address);
	kt_panic_trap(&regs, "unexpected trap %lu, error code 0x%lx", frame->vector, frame->error);
}

void x86_trap(struct trap_frame *frame)
{
	bool handled = true;

	switch (frame->vector) {
	case VECTOR_TIMER:
		x86_end_of_interrupt();
		offer(KT_TRAP_GDB_INPUT, frame);
		thread_tick();
		break;
	case VECTOR_SYSCALL:
		board_interrupts_restore(true);
		frame->rax = (uint64_t)syscall_dispatch(frame->rdi, frame->rsi, frame->rdx);
		board_interrupts_off();
		break;
	case VECTOR_SPURIOUS:
		break;
	case VECTOR_DEBUG:
		handled = offer(KT_TRAP_DEBUG, frame);
		break;
	case VECTOR_NMI:
		handled = offer(KT_TRAP_STOP, frame);
		break;
	case VECTOR_BREAKPOINT:
		handled = offer(KT_TRAP_BREAKPOINT, frame);
		break;
	default:
		handled = offer(KT_TRAP_FAULT, frame);
	}
	if (!handled)
		fatal(frame);
}
