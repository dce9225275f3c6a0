/* Backtraces by frame pointer, the only kind that a kernel can make without its debug info. With
 * KT_ARCH_SAVES_STACKS a walk finds only the pc, and the top of the stack is saved for the host. */
#ifndef KT_STUB_FRAMES_H
#define KT_STUB_FRAMES_H

#include "stub/arch/arch.h"

#define KT_FRAMES_MAX 48
#define KT_PAGE_SIZE 4096 /* the smallest that any machine maps */
#define KT_MAX_REGIONS (1 << 24)

/* Where a walk starts, and how it reads memory. */
struct kt_stack {
	uintptr_t pc, sp, fp;
	uintptr_t link;      /* 0 if there is no such register, or it is not known */
	uintptr_t second_sp; /* see kt_arch_second_stack */
	bool exists, is_user, is_interrupted;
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

/* Store a saved stack of kt/abi/stack.h in at most `room` bytes, which is at most a page. Returns
 * its size, a multiple of 8; 0 if there is no stack. Only with KT_ARCH_SAVES_STACKS. */
size_t kt_stack_save(const struct kt_stack *stack, void *out, size_t room);

/* How much of a stack a panic record, a stackshot and a corpse keep. */
#ifndef KT_SAVED_STACK_SIZE
#define KT_SAVED_STACK_SIZE (KT_IS_SMALL ? 512 : 1024)
#endif

_Static_assert(KT_SAVED_STACK_SIZE >= 128 && KT_SAVED_STACK_SIZE <= 2048 &&
		       KT_SAVED_STACK_SIZE % 16 == 0,
	       "KT_SAVED_STACK_SIZE must be a multiple of 16 from 128 to 2048");

#endif
