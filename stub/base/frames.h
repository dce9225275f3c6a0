/* Backtraces by frame pointer, the only kind that a kernel can make without its debug info. */
#ifndef KT_STUB_FRAMES_H
#define KT_STUB_FRAMES_H

#include "stub/arch/arch.h"

#define KT_FRAMES_MAX 48

/* Where a walk starts, and how it reads memory. */
struct kt_stack {
	uintptr_t pc, sp, fp;
	bool exists, is_user;
	uintptr_t thread;
	uintptr_t user_pc, user_fp; /* where a kernel stack ends, if user_pc is not 0 */
};

/* All that lies above these registers, as far as kt_port_read reaches. */
struct kt_stack kt_stack_at(const struct kt_regs *regs, uint64_t known_regs);

/* The same, split where the thread entered the kernel. */
void kt_stacks_of(uintptr_t thread, const struct kt_regs *regs, uint64_t known_regs,
		  struct kt_stack *kernel, struct kt_stack *user);

/* Copy what lies at the stack pointer, with zeros after the stack's end. False if nothing does. */
#define KT_STACK_TOP_SIZE 16
bool kt_stack_top(const struct kt_stack *stack, void *top);

/* Store the pc and each return address, and return how many. *cut tells whether there are more. */
size_t kt_stack_walk(const struct kt_stack *stack, uint64_t *pcs, size_t room, bool *cut);

#endif
