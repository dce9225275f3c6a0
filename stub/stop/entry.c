#include <kt/entry.h>

#include "remote/code.h"
#include "stub/arch/entry.h"
#include "stub/stop/stop.h"

KT_STUB_CODE;

static struct stack {
	uintptr_t bottom;
	_Atomic size_t size;
} stacks[KT_MAX_CPUS];

void kt_entry_set_stack(void *bottom, size_t size)
{
	struct stack *stack = &stacks[kt_port_cpu()];

	stack->bottom = (uintptr_t)bottom;
	stack->size = size;
}

/* An outer trap has the stack if this one came on it, or from within libkt, which has another. */
struct kt_regs *kt_entry_place(struct kt_regs *regs)
{
	const struct stack *stack = &stacks[kt_port_cpu()];

	if (!stack->size || (uintptr_t)regs - stack->bottom < stack->size || kt_stop_has_entered())
		return regs;
	return (struct kt_regs *)((stack->bottom + stack->size - sizeof(*regs)) & ~(uintptr_t)15);
}
