/* Every trap is offered to libkt first. */
#include <kt/panic.h>
#include <kt/sample.h>
#include <kt/stackshot.h>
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

static NO_BREAK bool offer(enum kt_trap trap, struct trap_frame *frame)
{
	struct kt_regs regs;

	COPY_REGS(&regs, frame);
	if (!kt_trap(trap, &regs))
		return false;
	COPY_REGS(frame, &regs);
	return true;
}

bool board_user_regs(uintptr_t stack_top, struct kt_regs *regs)
{
	const struct trap_frame *frame = (const struct trap_frame *)stack_top - 1;

	COPY_REGS(regs, frame);
	return frame->cs == USER_CODE && frame->ss == USER_DATA;
}

static void sample(const struct trap_frame *frame)
{
	struct kt_regs regs;

	COPY_REGS(&regs, frame);
	kt_sample_timer(&regs);
}

static const char *access_of(const struct trap_frame *frame)
{
	return frame->error & FAULT_FETCH   ? "jump to"
	       : frame->error & FAULT_WRITE ? "write to"
					    : "read of";
}

static uint64_t fault_address(void)
{
	uint64_t address;

	__asm__ volatile("mov %%cr2, %0" : "=r"(address));
	return address;
}

static KT_NORETURN void kill_task(const struct trap_frame *frame)
{
	struct kt_regs regs;

	COPY_REGS(&regs, frame);
	if (frame->vector == VECTOR_PAGE_FAULT)
		kt_corpse(&regs, "page fault: %s address 0x%lx", access_of(frame), fault_address());
	else
		kt_corpse(&regs, "trap %lu, error code 0x%lx", frame->vector, frame->error);
	thread_exit();
}

static KT_NORETURN void fatal(const struct trap_frame *frame)
{
	struct kt_regs regs;
	uint64_t address = fault_address();

	COPY_REGS(&regs, frame);
	if (frame->vector == VECTOR_PAGE_FAULT)
		kt_panic_trap(&regs, "page fault: %s address 0x%lx", access_of(frame), address);
	/* With no stack to report a page fault on, the CPU raises a double fault. */
	if (frame->vector == VECTOR_DOUBLE_FAULT &&
	    address - frame->rsp + PAGE_SIZE < 2 * PAGE_SIZE)
		kt_panic_trap(&regs, "stack overflow into the guard page at 0x%lx", address);
	kt_panic_trap(&regs, "unexpected trap %lu, error code 0x%lx", frame->vector, frame->error);
}

/* The timer stands still meanwhile. If a tick were due at every resume, a breakpoint on the way
 * out of its handler would keep the interrupted code from ever running. */
NO_BREAK void x86_debug_trap(struct trap_frame *frame)
{
	uint32_t until_tick = x86_timer_set(0);
	if (!offer(frame->vector == VECTOR_DEBUG ? KT_TRAP_DEBUG
		   : frame->vector == VECTOR_NMI ? KT_TRAP_STOP
						 : KT_TRAP_BREAKPOINT,
		   frame))
		fatal(frame);
	/* With nothing left, the tick may have been cancelled just as it came due. */
	x86_timer_set(until_tick ? until_tick : TICK_NS);
}

void x86_trap(struct trap_frame *frame)
{
	bool from_user = frame->cs == USER_CODE;

	if (from_user)
		kt_account_cross(KT_SYSTEM_NS);
	switch (frame->vector) {
	case VECTOR_TIMER:
		x86_end_of_interrupt();
		x86_timer_set(TICK_NS);
		offer(KT_TRAP_GDB_INPUT, frame);
		sample(frame);
		thread_tick();
		break;
	case VECTOR_SYSCALL:
		board_interrupts_restore(true);
		frame->rax = (uint64_t)syscall_dispatch(frame->rdi, frame->rsi, frame->rdx);
		board_interrupts_off();
		break;
	case VECTOR_SPURIOUS:
		break;
	default:
		if (offer(KT_TRAP_FAULT, frame))
			break;
		if (from_user)
			kill_task(frame);
		fatal(frame);
	}
	if (from_user)
		kt_account_cross(KT_USER_NS);
}
