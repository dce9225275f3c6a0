/* Backtraces by frame pointer, the only kind that a kernel can make without its debug info. */
#ifndef KT_STUB_FRAMES_H
#define KT_STUB_FRAMES_H

#include "stub/arch/arch.h"

#define KT_FRAMES_MAX 48
#define KT_PAGE_SIZE 4096 /* the smallest that any machine maps */
#define KT_MAX_REGIONS (1 << 24)

/* Where a walk starts, and how it reads memory. */
struct kt_stack {
	uintptr_t pc, sp, fp;
	uintptr_t link; /* 0 if there is no such register, or it is not known */
	bool exists, is_user;
	uintptr_t thread;
	uintptr_t user_pc, user_fp; /* where a kernel stack ends, if user_pc is not 0 */
};

/* All that lies above these registers, as far as kt_port_read reaches. */
struct kt_stack kt_stack_at(const struct kt_regs *regs, uint64_t known_regs);

/* The same, split where the thread entered the kernel. */
void kt_stacks_of(uintptr_t thread, const struct kt_regs *regs, uint64_t known_regs,
		  struct kt_stack *kernel, struct kt_stack *user);

/* Like kt_port_read, for up to a page of that stack. It stops at a secret page. */
size_t kt_stack_read(const struct kt_stack *stack, void *dst, uintptr_t src, size_t len);

/* Copy what finds the caller of a function with no frame: the link register if there is one, or
 * else what lies at the stack pointer. Zeros follow. False if there is nothing. */
#define KT_STACK_TOP_SIZE 16
bool kt_stack_top(const struct kt_stack *stack, void *top);

/* Move to the caller. False if there is none. */
bool kt_stack_step(const struct kt_stack *stack, uintptr_t *pc, uintptr_t *fp);

/* Store the pc and each return address, and return how many. *cut tells whether there are more. */
size_t kt_stack_walk(const struct kt_stack *stack, uint64_t *pcs, size_t room, bool *cut);

#endif
