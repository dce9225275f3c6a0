/* The tables of traps and stacks in protected mode, and the state that threads switch. */
#include "x86.h"

#define TASK_GATE ((uint64_t)0x85 << 40)
#define FLAGS_AT_REST 2

/* Only a switch of task changes stacks within kernel mode, so the double fault is a second task.
 * None of these may cross a page. */
static struct tss {
	_Alignas(128) uint32_t link;
	uint32_t kernel_stack, kernel_ss, other_stacks[4], cr3;
	uint32_t eip, eflags, eax, ecx, edx, ebx, esp, ebp, esi, edi;
	uint32_t es, cs, ss, ds, fs, gs, ldt;
	uint16_t trap, io_map;
} tss[MAX_CPUS], fault_tss[MAX_CPUS];

/* Each CPU has its own, since a task gate names one task. */
static uint64_t idts[MAX_CPUS][VECTORS];

extern const char x86_fault_task[];

static void load(const uint64_t *idt)
{
	__asm__ volatile("lidt %0"
			 :
			 : "m"((struct table_pointer){ sizeof(*idts) - 1, idt })
			 : "memory");
}

static void fill(uint64_t *idt)
{
	for (size_t vector = 0; vector < VECTORS; vector++)
		idt[vector] = x86_gate(vector);
}

/* Until x86_set_tss. */
void x86_load_idt(bool is_first_cpu)
{
	if (is_first_cpu)
		fill(idts[0]);
	load(idts[0]);
}

/* This also marks both tasks as not busy. */
static void describe_tasks(unsigned cpu)
{
	x86_gdt[TSS_SELECTOR(cpu) / 8] = x86_tss_descriptor(&tss[cpu], sizeof(*tss));
	x86_gdt[TSS_SELECTOR(cpu) / 8 + 1] = x86_tss_descriptor(&fault_tss[cpu], sizeof(*tss));
}

void x86_set_tss(unsigned cpu, uintptr_t fault_stack_top)
{
	tss[cpu] = (struct tss){ .kernel_ss = KERNEL_DATA, .io_map = sizeof(struct tss) };
	fault_tss[cpu] = (struct tss){ .eip = (uintptr_t)x86_fault_task,
				       .eflags = FLAGS_AT_REST,
				       .esp = fault_stack_top,
				       .cs = KERNEL_CODE,
				       .ss = KERNEL_DATA,
				       .ds = KERNEL_DATA,
				       .es = KERNEL_DATA };
	__asm__("mov %%cr3, %0" : "=r"(fault_tss[cpu].cr3));
	describe_tasks(cpu);
	fill(idts[cpu]);
	idts[cpu][VECTOR_DOUBLE_FAULT] = TASK_GATE | (uint64_t)(TSS_SELECTOR(cpu) + 8) << 16;
	load(idts[cpu]);
}

/* Make a double fault an ordinary trap of the first task, on the second's stack. */
void x86_leave_fault_task(struct trap_frame *frame)
{
	unsigned cpu = board_cpu();

	*frame = (struct trap_frame){ .vector = VECTOR_DOUBLE_FAULT,
				      .ds = tss[cpu].ds,
				      .es = tss[cpu].es };
	COPY_REGS(frame, &tss[cpu]);
	describe_tasks(cpu);
	/* The switch has also turned the floating-point unit off. */
	__asm__ volatile("ltr %0; clts" : : "r"(TSS_SELECTOR(cpu)) : "memory");
}

void x86_set_kernel_stack(uintptr_t top)
{
	tss[board_cpu()].kernel_stack = top;
}

/* As x86_switch pushes them. */
struct context {
	uint32_t edi, esi, ebx, ebp, eip;
};

uintptr_t board_new_context(uintptr_t stack_top, void (*run)(void))
{
	struct context *context = (struct context *)stack_top - 1;

	*context = (struct context){ .ebx = (uintptr_t)run, .eip = (uintptr_t)x86_thread_entry };
	return (uintptr_t)context;
}

void board_switched_regs(uintptr_t sp, struct kt_regs *regs)
{
	const struct context *saved = (const struct context *)sp;

	*regs = (struct kt_regs){ .edi = saved->edi,
				  .esi = saved->esi,
				  .ebx = saved->ebx,
				  .ebp = saved->ebp,
				  .eip = saved->eip,
				  .esp = (uintptr_t)(saved + 1) };
}
