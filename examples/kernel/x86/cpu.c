/* Each CPU's descriptor tables, and the state that threads switch. */
#include "x86.h"

#define FLAG_INTERRUPTS (1 << 9)

/* These start a page. Their fields are misaligned, and QEMU 7.2 takes a misaligned store for a hit
 * of any watchpoint earlier in the page. */
static _Alignas(PAGE_SIZE) struct __attribute__((packed)) tss {
	uint32_t reserved;
	uint64_t kernel_stack, unused[3];
	uint64_t fault_stack; /* interrupt stack 1 */
	uint64_t more_unused[7];
	uint16_t padding, io_map;
} tss[MAX_CPUS];

static uint64_t gdt[FIRST_TSS / 8 + 2 * MAX_CPUS] = {
	[KERNEL_CODE / 8] = 0x00af9b000000ffff,
	[KERNEL_DATA / 8] = 0x00cf93000000ffff,
	[USER_CODE / 8] = 0x00affb000000ffff,
	[USER_DATA / 8] = 0x00cff3000000ffff,
};

static uint64_t idt[VECTORS][2];

struct __attribute__((packed)) table_pointer {
	uint16_t limit;
	const void *base;
};

extern const char x86_vectors[], x86_thread_entry[];

static void fill_idt(void)
{
	for (size_t vector = 0; vector < VECTORS; vector++) {
		uint64_t entry = (uintptr_t)x86_vectors + vector * VECTOR_STUB_SIZE;
		/* Not the NMI: a trap within one unblocks the next, which would overwrite it. */
		uint64_t stack = vector == VECTOR_DOUBLE_FAULT;
		uint64_t gate =
			vector == VECTOR_SYSCALL || vector == VECTOR_BREAKPOINT ? 0xee : 0x8e;

		idt[vector][0] = (entry & 0xffff) | KERNEL_CODE << 16 | stack << 32 | gate << 40 |
				 (entry >> 16 & 0xffff) << 48;
		idt[vector][1] = entry >> 32;
	}
}

/* The start information's fourth word is the command line's physical address. */
static const char *copy_command_line(uint32_t start_info)
{
	static char copy[512];
	const char *line =
		(const char *)(KERNEL_BASE + ((uint64_t *)(KERNEL_BASE + start_info))[3]);

	for (size_t i = 0; i < sizeof(copy) - 1 && line[i]; i++)
		copy[i] = line[i];
	return copy;
}

void x86_main(uint32_t start_info)
{
	if (start_info)
		fill_idt();
	__asm__ volatile("lgdt %0" : : "m"((struct table_pointer){ sizeof(gdt) - 1, gdt }));
	__asm__ volatile("lidt %0" : : "m"((struct table_pointer){ sizeof(idt) - 1, idt }));
	if (start_info)
		kernel_main(copy_command_line(start_info));
	board_paging_on();
	kernel_cpu_main();
}

void board_init(void)
{
	x86_clock_init();
	x86_serial_init();
	x86_disk_init();
}

void board_cpu_init(unsigned cpu, uintptr_t fault_stack_top)
{
	uint16_t selector = (uint16_t)(FIRST_TSS + 16 * cpu);
	uint64_t base = (uintptr_t)&tss[cpu];

	tss[cpu] = (struct tss){ .fault_stack = fault_stack_top, .io_map = sizeof(struct tss) };
	gdt[selector / 8] = (sizeof(struct tss) - 1) | (base & 0xffffff) << 16 | 0x89UL << 40 |
			    (base >> 24 & 0xff) << 56;
	gdt[selector / 8 + 1] = base >> 32;
	__asm__ volatile("ltr %0" : : "r"(selector) : "memory");
	x86_timer_init();
}

/* The task register is right at every instruction, even in an NMI from user mode. */
NO_BREAK unsigned board_cpu(void)
{
	uint16_t selector;

	__asm__ volatile("str %0" : "=r"(selector));
	return selector < FIRST_TSS ? 0 : (selector - FIRST_TSS) / 16U;
}

uint64_t board_cycles(void)
{
	return __builtin_ia32_rdtsc();
}

NO_BREAK void board_relax(void)
{
	__asm__ volatile("pause" ::: "memory");
}

void board_idle(void)
{
	__asm__ volatile("sti; hlt" ::: "memory");
}

bool board_interrupts_off(void)
{
	uint64_t flags = __builtin_ia32_readeflags_u64();

	__asm__ volatile("cli" ::: "memory");
	return flags & FLAG_INTERRUPTS;
}

void board_interrupts_restore(bool on)
{
	if (on)
		__asm__ volatile("sti" ::: "memory");
}

/* Neither can be masked. */
void board_debug_traps_on(void)
{
}

void board_go_deaf(void)
{
	board_interrupts_off();
}

NO_BREAK void board_float_save(struct kt_float_regs *regs)
{
	__asm__ volatile("fxsave %0" : "=m"(*regs));
}

NO_BREAK void board_float_load(const struct kt_float_regs *regs)
{
	__asm__ volatile("fxrstor %0" : : "m"(*regs));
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

void board_switch(uintptr_t *save_sp, uintptr_t sp, uintptr_t stack_top, struct thread **current,
		  struct thread *next)
{
	tss[board_cpu()].kernel_stack = stack_top;
	x86_switch(save_sp, sp, current, next);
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
