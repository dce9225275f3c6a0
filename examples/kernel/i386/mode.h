/* What sets i386 apart for the files of x86/. Include x86.h, not this file. */
#ifndef MODE_H
#define MODE_H

#define KERNEL_BASE 0xc0000000 /* where physical address 0 is mapped; also in board.ld */
#define DEVICE_BASE 0          /* where it would be, for devices */
#define CODE_SEGMENT 0x00cf9b000000ffff

#ifndef __ASSEMBLER__

#include "board.h"

/* As entry.S pushes them. It fills in esp and ss, which the CPU pushes only for user mode. */
struct trap_frame {
	uint32_t edi, esi, ebp, esp, ebx, edx, ecx, eax;
	uint32_t ss, es, ds;
	uint32_t vector, error;
	uint32_t eip, cs, eflags;
};

/* clang-format off */
#define COPY_REGS(to, from) do { \
	(to)->eax = (from)->eax; (to)->ebx = (from)->ebx; (to)->ecx = (from)->ecx; \
	(to)->edx = (from)->edx; (to)->esi = (from)->esi; (to)->edi = (from)->edi; \
	(to)->ebp = (from)->ebp; (to)->esp = (from)->esp; (to)->eip = (from)->eip; \
	(to)->eflags = (from)->eflags; (to)->cs = (from)->cs; (to)->ss = (from)->ss; \
} while (0)

#define SYSCALL_ARGS(regs) { &(regs).eax, &(regs).ecx, &(regs).edx }
/* clang-format on */
#define SYSCALL_RESULT(regs) (&(regs).eax)
#define STACK_POINTER(frame) ((frame)->esp)

#define read_flags __builtin_ia32_readeflags_u32

/* boot.S turns PAE on if the CPU has it. */
static inline unsigned page_levels(void)
{
	uint32_t control;

	__asm__("mov %%cr4, %0" : "=r"(control));
	return control & 1 << 5 ? 3 : 2;
}

void x86_leave_fault_task(struct trap_frame *frame);

#endif
#endif
