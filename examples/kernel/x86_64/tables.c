/* The tables of traps and stacks in long mode, and the state that threads switch. */
#include "x86.h"

/* These start a page. Their fields are misaligned, and QEMU 7.2 takes a misaligned store for a hit
 * of any watchpoint earlier in the page. */
static _Alignas(PAGE_SIZE) struct __attribute__((packed)) tss {
	uint32_t reserved;
	uint64_t kernel_stack, unused[3];
	uint64_t fault_stack; /* interrupt stack 1 */
	uint64_t more_unused[7];
	uint16_t padding, io_map;
} tss[MAX_CPUS];

static uint64_t idt[VECTORS][2];

void x86_load_idt(bool is_first_cpu)
{
	for (size_t vector = 0; is_first_cpu && vector < VECTORS; vector++) {
		/* Not the NMI: a trap within one unblocks the next, which would overwrite it. */
		uint64_t stack = vector == VECTOR_DOUBLE_FAULT;

		idt[vector][0] = x86_gate(vector) | stack << 32;
		idt[vector][1] = (uintptr_t)x86_vectors >> 32;
	}
	__asm__ volatile("lidt %0" : : "m"((struct table_pointer){ sizeof(idt) - 1, idt }));
}

void x86_set_tss(unsigned cpu, uintptr_t fault_stack_top)
{
	uint64_t *descriptor = &x86_gdt[TSS_SELECTOR(cpu) / 8];

	tss[cpu] = (struct tss){ .fault_stack = fault_stack_top, .io_map = sizeof(struct tss) };
	descriptor[0] = x86_tss_descriptor(&tss[cpu], sizeof(*tss));
	descriptor[1] = (uintptr_t)&tss[cpu] >> 32;
}

void x86_set_kernel_stack(uintptr_t top)
{
	tss[board_cpu()].kernel_stack = top;
}

/* As x86_switch pushes them. */
struct context {
	uint64_t r15, r14, r13, r12, rbx, rbp, rip;
};

uintptr_t board_new_context(uintptr_t stack_top, void (*run)(void))
{
	struct context *context = (struct context *)stack_top - 1;

	*context = (struct context){ .rbx = (uintptr_t)run, .rip = (uintptr_t)x86_thread_entry };
	return (uintptr_t)context;
}

void board_switched_regs(uintptr_t sp, struct kt_regs *regs)
{
	const struct context *saved = (const struct context *)sp;

	*regs = (struct kt_regs){ .r15 = saved->r15,
				  .r14 = saved->r14,
				  .r13 = saved->r13,
				  .r12 = saved->r12,
				  .rbx = saved->rbx,
				  .rbp = saved->rbp,
				  .rip = saved->rip,
				  .rsp = (uintptr_t)(saved + 1) };
}
