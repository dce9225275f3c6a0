/* A CPU's start, its descriptors and its flags. */
#include "x86.h"

#define FLAG_INTERRUPTS (1 << 9)

#define FOR_USER ((uint64_t)3 << 45)

uint64_t x86_gdt[FIRST_TSS / 8 + 2 * MAX_CPUS] = {
	[KERNEL_CODE / 8] = CODE_SEGMENT,
	[KERNEL_DATA / 8] = 0x00cf93000000ffff,
	[USER_CODE / 8] = CODE_SEGMENT | FOR_USER,
	[USER_DATA / 8] = 0x00cf93000000ffff | FOR_USER,
};

uint64_t x86_tss_descriptor(const void *tss, size_t size)
{
	uint64_t base = (uintptr_t)tss;

	return (size - 1) | (base & 0xffffff) << 16 | 0x89ULL << 40 | (base >> 24 & 0xff) << 56;
}

uint64_t x86_gate(size_t vector)
{
	uint64_t entry = (uintptr_t)x86_vectors + vector * VECTOR_STUB_SIZE;
	uint64_t type = vector == VECTOR_SYSCALL || vector == VECTOR_BREAKPOINT ? 0xee : 0x8e;

	return (entry & 0xffff) | KERNEL_CODE << 16 | type << 40 | (entry >> 16 & 0xffff) << 48;
}

/* The start information's fourth word is the command line's physical address. */
static const char *copy_command_line(uint32_t start_info)
{
	static char copy[512];
	const char *line = (const char *)(KERNEL_BASE +
					  (uintptr_t)((uint64_t *)(KERNEL_BASE + start_info))[3]);

	for (size_t i = 0; i < sizeof(copy) - 1 && line[i]; i++)
		copy[i] = line[i];
	return copy;
}

void x86_main(uint32_t start_info)
{
	__asm__ volatile("lgdt %0" : : "m"((struct table_pointer){ sizeof(x86_gdt) - 1, x86_gdt }));
	x86_load_idt(start_info);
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
	x86_set_tss(cpu, fault_stack_top);
	__asm__ volatile("ltr %0" : : "r"(TSS_SELECTOR(cpu)) : "memory");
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
	uintptr_t flags = read_flags();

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

void board_switch(uintptr_t *save_sp, uintptr_t sp, uintptr_t stack_top, struct thread **current,
		  struct thread *next)
{
	x86_set_kernel_stack(stack_top);
	x86_switch(save_sp, sp, current, next);
}
