/* The timer is an IRQ. The stop is an FIQ, so that it reaches a CPU whose interrupts are off. */
#include "trap.h"
#include "virt.h"

#define READ(name)                                                 \
	({                                                         \
		uint64_t value_;                                   \
		__asm__ volatile("mrs %0, " #name : "=r"(value_)); \
		value_;                                            \
	})
#define WRITE(name, value) \
	__asm__ volatile("msr " #name ", %0; isb" : : "r"((uint64_t)(value)) : "memory")

#define DISTRIBUTOR DEVICE(uint32_t, 0x08000000)
#define REDISTRIBUTOR(cpu, offset) DEVICE(uint32_t, 0x080a0000 + 0x20000UL * (cpu) + (offset))
#define RTC DEVICE(uint32_t, 0x09010000)
#define CLUSTER 16
#define STOP_INTERRUPT 0
#define TIMER_INTERRUPT 27
#define NO_INTERRUPT 1023
#define NONE_ACTIVE 0xff

#define PSCI_CPU_ON 0xc4000003
#define PSCI_OFF 0x84000008
#define PSCI_RESET 0x84000009

/* Classes of exception, and what entry.S gives in their place. */
enum {
	CLASS_SYSCALL = 0x15,
	CLASS_USER_FETCH = 0x20,
	CLASS_FETCH,
	CLASS_USER_ACCESS = 0x24,
	CLASS_ACCESS,
	CLASS_BRK = 0x3c,
	CLASS_FIQ = 0x3f,
	CLASS_IRQ = 0x02,
};

void arm_main(uintptr_t is_first);
void arm_trap(struct kt_regs *regs, uint64_t syndrome, uint64_t address);
void arm_debug_trap(struct kt_regs *regs, uint64_t syndrome);
extern const char arm_vectors[], arm_cpu_entry[];

static const struct kt_device console = { .base = DEVICES + 0x09000000 };

void arm_main(uintptr_t is_first)
{
	WRITE(vbar_el1, arm_vectors);
	WRITE(cpacr_el1, 3 << 20); /* floating point */
	if (is_first)
		kernel_main(virt_command_line(ram_start));
	board_paging_on();
	kernel_cpu_main();
}

void board_init(void)
{
	DISTRIBUTOR = 0x13; /* affinity routing, and both groups */
	kt_pl011_init(&console);
	virt_pci_init();
}

void board_cpu_init(unsigned cpu, uintptr_t fault_stack_top)
{
	WRITE(tpidr_el1, fault_stack_top);
	REDISTRIBUTOR(cpu, 0x14) = 0;                       /* wake */
	REDISTRIBUTOR(cpu, 0x10080) = 1 << TIMER_INTERRUPT; /* group 1, which is IRQs */
	REDISTRIBUTOR(cpu, 0x10400 + TIMER_INTERRUPT / 4 * 4) = 0x80808080; /* the lower priority */
	REDISTRIBUTOR(cpu, 0x10100) = 1 << TIMER_INTERRUPT | 1 << STOP_INTERRUPT;
	WRITE(icc_sre_el1, 1);
	WRITE(icc_pmr_el1, 0xff);
	WRITE(icc_igrpen0_el1, 1);
	WRITE(icc_igrpen1_el1, 1);
	board_timer_set(TICK_NS);
	board_debug_traps_on();
}

static void psci(uint64_t function, uint64_t first, uint64_t second, uint64_t third)
{
	__asm__ volatile("mov x0, %0; mov x1, %1; mov x2, %2; mov x3, %3; hvc #0"
			 :
			 : "r"(function), "r"(first), "r"(second), "r"(third)
			 : "x0", "x1", "x2", "x3", "memory");
}

void board_cpu_start(unsigned cpu, uintptr_t stack_top)
{
	psci(PSCI_CPU_ON, cpu / CLUSTER << 8 | cpu % CLUSTER, (uintptr_t)arm_cpu_entry, stack_top);
}

void board_power_off(void)
{
	for (psci(PSCI_OFF, 0, 0, 0);;)
		board_relax();
}

void board_reset(void)
{
	for (psci(PSCI_RESET, 0, 0, 0);;)
		board_relax();
}

NO_BREAK unsigned board_cpu(void)
{
	uint64_t id = READ(mpidr_el1);

	return (uint8_t)(id >> 8) * CLUSTER + (uint8_t)id;
}

void board_cpu_stop(unsigned cpu)
{
	__asm__ volatile("dsb ish" ::: "memory");
	WRITE(icc_sgi0r_el1, STOP_INTERRUPT << 24 | cpu / CLUSTER << 16 | 1 << cpu % CLUSTER);
}

uint64_t board_cycles(void)
{
	return READ(cntvct_el0);
}

uint64_t board_cycles_per_second(void)
{
	return READ(cntfrq_el0);
}

uint64_t board_time_ns(void)
{
	uint64_t cycles = board_cycles(), rate = board_cycles_per_second();

	return cycles / rate * 1000000000 + cycles % rate * 1000000000 / rate;
}

uint64_t board_wall_time(void)
{
	return RTC;
}

NO_BREAK uint32_t board_timer_set(uint32_t ns)
{
	uint64_t rate = READ(cntfrq_el0);
	int32_t left = READ(cntv_ctl_el0) & 1 ? (int32_t)READ(cntv_tval_el0) : 0;

	WRITE(cntv_tval_el0, ns * rate / 1000000000);
	WRITE(cntv_ctl_el0, !!ns);
	return left > 0 ? (uint32_t)((uint64_t)left * 1000000000 / rate) : 0;
}

NO_BREAK void board_relax(void)
{
	__asm__ volatile("yield" ::: "memory");
}

/* A masked interrupt ends a wfi too. So the timer's can, and a stop's must be kept from it. */
NO_BREAK void board_doze(uint32_t ns)
{
	uint64_t masks = READ(daif);

	__asm__ volatile("msr daifset, #1" ::: "memory");

	uint64_t control = READ(cntv_ctl_el0), due = READ(cntv_cval_el0);

	REDISTRIBUTOR(board_cpu(), 0x10180) = 1 << STOP_INTERRUPT; /* disable */
	WRITE(cntv_tval_el0, ns * READ(cntfrq_el0) / 1000000000);
	WRITE(cntv_ctl_el0, 1);
	if (READ(icc_rpr_el1) == NONE_ACTIVE) /* or the timer's would be held back */
		__asm__ volatile("wfi" ::: "memory");
	WRITE(cntv_ctl_el0, control);
	WRITE(cntv_cval_el0, due);
	REDISTRIBUTOR(board_cpu(), 0x10100) = 1 << STOP_INTERRUPT;
	WRITE(daif, masks);
}

void board_idle(void)
{
	__asm__ volatile("msr daifclr, #2; wfi" ::: "memory");
}

bool board_interrupts_off(void)
{
	uint64_t masks = READ(daif);

	__asm__ volatile("msr daifset, #2" ::: "memory");
	return !(masks & 0x80);
}

void board_interrupts_restore(bool on)
{
	if (on)
		__asm__ volatile("msr daifclr, #2" ::: "memory");
}

void board_debug_traps_on(void)
{
	__asm__ volatile("msr daifclr, #9" ::: "memory");
}

void board_go_deaf(void)
{
	__asm__ volatile("msr daifset, #15" ::: "memory");
}

void board_switch(uintptr_t *save_sp, uintptr_t sp, uintptr_t stack_top, struct thread **current,
		  struct thread *next)
{
	(void)stack_top;
	virt_switch(save_sp, sp, current, next);
}

void board_switched_regs(uintptr_t sp, struct kt_regs *regs)
{
	const uint64_t *context = (const uint64_t *)sp;

	__builtin_memcpy((char *)regs + offsetof(struct kt_regs, x19), context,
			 11 * sizeof(*context));
	regs->pc = context[CONTEXT_WORDS - 1];
	regs->sp = (uintptr_t)&context[CONTEXT_WORDS];
}

uint64_t virt_page_entry(enum page_flags flags)
{
	const uint64_t needs_landing_pads = 1UL << 50,
		       runs_in = 1UL << (flags & PAGE_USER ? 54 : 53);

	return ENTRY_MEMORY | 2 | (flags & PAGE_USER ? 0x40 : 0) | (flags & PAGE_WRITE ? 0 : 0x80) |
	       (flags & PAGE_EXECUTE ? needs_landing_pads | (ENTRY_NO_EXECUTE & ~runs_in)
				     : ENTRY_NO_EXECUTE);
}

void virt_use_tables(const uint64_t *top)
{
	WRITE(mair_el1, 0xff00); /* a device, and then memory */
	WRITE(ttbr0_el1, top);
	__asm__ volatile("dsb ish; tlbi vmalle1; dsb ish" ::: "memory");
	WRITE(sctlr_el1, READ(sctlr_el1) | 0x1005); /* paging and both caches */
}

void board_serial_put(enum serial_line line, uint8_t byte)
{
	if (line == SERIAL_CONSOLE)
		kt_pl011_put(&console, byte);
	else
		kt_16550_put(&virt_gdb_uart, byte);
}

int board_serial_get(enum serial_line line)
{
	return line == SERIAL_CONSOLE ? kt_pl011_get(&console) : kt_16550_get(&virt_gdb_uart);
}

NO_BREAK void kt_port_debug_trap(enum kt_trap trap, struct kt_regs *regs)
{
	uint64_t interrupt = trap == KT_TRAP_STOP ? READ(icc_iar0_el1) : 0;

	if (interrupt == NO_INTERRUPT)
		return;
	if (trap == KT_TRAP_STOP)
		WRITE(icc_eoir0_el1, interrupt);
	kernel_debug_trap(trap, regs, !(regs->pstate & 15));
}

/* From user mode. */
NO_BREAK void arm_debug_trap(struct kt_regs *regs, uint64_t syndrome)
{
	uint64_t class_number = syndrome >> 26 & 63;

	kt_port_debug_trap(class_number == CLASS_FIQ   ? KT_TRAP_STOP
			   : class_number == CLASS_BRK ? KT_TRAP_BREAKPOINT
						       : KT_TRAP_DEBUG,
			   regs);
}

void arm_trap(struct kt_regs *regs, uint64_t syndrome, uint64_t address)
{
	uint64_t class_number = syndrome >> 26 & 63, interrupt;
	struct trap trap = { .kind = TRAP_OTHER,
			     .from_user = !(regs->pstate & 15),
			     .args = { &regs->x0, &regs->x1, &regs->x2 },
			     .result = &regs->x0,
			     .access = class_number <= CLASS_FETCH ? "jump to"
				       : syndrome & 0x40           ? "write to"
								   : "read of",
			     .address = address,
			     .number = class_number,
			     .code = syndrome };

	switch (class_number) {
	case CLASS_IRQ:
		if ((interrupt = READ(icc_iar1_el1)) == NO_INTERRUPT)
			return;
		board_timer_set(0); /* It is level-triggered. */
		WRITE(icc_eoir1_el1, interrupt);
		trap.kind = TRAP_TIMER;
		break;
	case CLASS_SYSCALL:
		trap.kind = TRAP_SYSCALL;
		break;
	case CLASS_ACCESS:
		trap.kind = address - regs->sp + PAGE_SIZE < 2 * PAGE_SIZE ? TRAP_STACK_OVERFLOW
									   : TRAP_PAGE_FAULT;
		break;
	case CLASS_USER_FETCH:
	case CLASS_FETCH:
	case CLASS_USER_ACCESS:
		trap.kind = TRAP_PAGE_FAULT;
	}
	kernel_trap(regs, &trap);
}
