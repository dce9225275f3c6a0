/* What sets x86-64 apart for the files of x86/. Include x86.h, not this file. */
#ifndef MODE_H
#define MODE_H

#define KERNEL_BASE 0xffffffff80000000 /* where physical address 0 is mapped; also in board.ld */
#define DEVICE_BASE 0xffffffff00000000 /* where it would be, for devices */
#define CODE_SEGMENT 0x00af9b000000ffff

#ifndef __ASSEMBLER__

#include "board.h"

/* As entry.S pushes them. */
struct trap_frame {
	uint64_t r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax;
	uint64_t vector, error;
	uint64_t rip, cs, rflags, rsp, ss;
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

#define STACK_POINTER(frame) ((frame)->rsp)
/* clang-format off */
#define SYSCALL_ARGS(regs) { &(regs).rdi, &(regs).rsi, &(regs).rdx }
/* clang-format on */
#define SYSCALL_RESULT(regs) (&(regs).rax)

#define read_flags __builtin_ia32_readeflags_u64
#define page_levels() 4U

#endif
#endif
