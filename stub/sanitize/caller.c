#include "stub/sanitize/caller.h"

#include "stub/base/frames.h"

#define MAX_OWN_FRAMES 12

size_t kt_caller_stack(uintptr_t pc, uint64_t *pcs, size_t room, bool *cut)
{
	struct kt_stack stack = { .fp = (uintptr_t)__builtin_frame_address(0), .exists = true };

	for (int i = 0; i < MAX_OWN_FRAMES && kt_stack_step(&stack, &stack.pc, &stack.fp); i++)
		if (stack.pc == pc)
			return kt_stack_walk(&stack, pcs, room, cut);
	/* There are no frame pointers. */
	*pcs = pc;
	*cut = true;
	return 1;
}

uint32_t kt_caller_thread(char name[KT_THREAD_NAME_SIZE])
{
	/* The thread could move between the port's finding its CPU and its finding the thread. */
	uintptr_t interrupts = kt_arch_mask_interrupts(), handle = kt_port_thread_self();
	struct kt_thread thread = { 0 };

	if (handle)
		kt_port_thread_describe(handle, &thread);
	kt_arch_restore_interrupts(interrupts);
	if (name)
		__builtin_memcpy(name, thread.name, KT_THREAD_NAME_SIZE);
	return thread.tid;
}
