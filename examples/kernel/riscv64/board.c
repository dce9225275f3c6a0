/* The stop is an ordinary interrupt, so spin locks poll for it. */
#include "trap.h"
#include "virt.h"

#define READ(name)                                                  \
	({                                                          \
		uint64_t value_;                                    \
		__asm__ volatile("csrr %0, " #name : "=r"(value_)); \
		value_;                                             \
	})
#define CSR(op, name, value) \
	__asm__ volatile(#op " " #name ", %0" : : "r"((uint64_t)(value)) : "memory")

#define RTC_NS(half) DEVICE(uint32_t, 0x101000 + 4 * (half))
#define NS_PER_CYCLE 100
#define INTERRUPTS 2
#define FROM_KERNEL 0x100
#define FLOATS 0x2000
#define USER_PAGES 0x40000
#define STOP_INTERRUPT (1 << 1)
#define TIMER_INTERRUPT (1 << 5)

enum sbi_extension {
	SBI_TIMER = 0x54494d45,
	SBI_INTERRUPT = 0x735049,
	SBI_START = 0x48534d,
	SBI_RESET = 0x53525354,
};

enum cause {
	CAUSE_BREAKPOINT = 3,
	CAUSE_SYSCALL = 8,
	CAUSE_FETCH = 12,
	CAUSE_READ = 13,
	CAUSE_WRITE = 15,
};

/* sscratch points to this CPU's. entry.S knows the first five. */
static struct hart {
	uintptr_t saved_t1, saved_sp, kernel_stack, fault_stack, boot_stack;
	unsigned cpu;
	uint64_t tick_at;
} harts[MAX_CPUS];

void riscv_main(uintptr_t hart, const void *tree, struct hart *self);
void riscv_trap(struct kt_regs *regs, int64_t cause, uint64_t address);
void riscv_debug_trap(struct kt_regs *regs, int64_t cause);
extern const char riscv_save[], boot_entry[];

/* The CPU that is on its way to boot_entry, or NULL for the first. OpenSBI before 1.3 can release
 * a hart before it has stored the address and the argument, so neither may carry this. */
struct hart *riscv_starting;

static const struct kt_device console = { .base = DEVICES + 0x10000000 };
static uintptr_t boot_hart;

static NO_BREAK void sbi(enum sbi_extension extension, uint64_t first, uint64_t second,
			 uint64_t third)
{
	__asm__ volatile("mv a7, %0; li a6, 0; mv a0, %1; mv a1, %2; mv a2, %3; ecall"
			 :
			 : "r"((uint64_t)extension), "r"(first), "r"(second), "r"(third)
			 : "a0", "a1", "a2", "a6", "a7", "memory");
}

/* Any hart may be the one that boots. */
static uintptr_t hart_of(unsigned cpu)
{
	return !cpu ? boot_hart : cpu - (cpu <= boot_hart);
}

void riscv_main(uintptr_t hart, const void *tree, struct hart *self)
{
	CSR(csrw, sscratch, self ? self : harts);
	CSR(csrw, stvec, riscv_save);
	CSR(csrs, sstatus, FLOATS);
	CSR(csrc, sstatus, USER_PAGES);
	if (!self) {
		boot_hart = hart;
		kernel_main(virt_command_line(tree));
	}
	board_paging_on();
	kernel_cpu_main();
}

void board_init(void)
{
	kt_16550_init(&console);
	virt_pci_init();
}

void board_cpu_init(unsigned cpu, uintptr_t fault_stack_top)
{
	harts[cpu].fault_stack = fault_stack_top;
	board_timer_set(TICK_NS);
	CSR(csrw, sie, STOP_INTERRUPT | TIMER_INTERRUPT);
}

void board_cpu_start(unsigned cpu, uintptr_t stack_top)
{
	harts[cpu] = (struct hart){ .boot_stack = stack_top, .cpu = cpu };
	riscv_starting = &harts[cpu];
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	sbi(SBI_START, hart_of(cpu), (uintptr_t)boot_entry, 0);
}

void board_power_off(void)
{
	for (sbi(SBI_RESET, 0, 0, 0);;)
		board_relax();
}

void board_reset(void)
{
	for (sbi(SBI_RESET, 2, 0, 0);;)
		board_relax();
}

NO_BREAK unsigned board_cpu(void)
{
	return ((const struct hart *)READ(sscratch))->cpu;
}

void board_cpu_stop(unsigned cpu)
{
	sbi(SBI_INTERRUPT, 1, hart_of(cpu), 0);
}

uint64_t board_cycles(void)
{
	return READ(time);
}

uint64_t board_cycles_per_second(void)
{
	return 1000000000 / NS_PER_CYCLE;
}

uint64_t board_wall_time(void)
{
	uint64_t low = RTC_NS(0); /* This latches the other half. */

	return ((uint64_t)RTC_NS(1) << 32 | low) / 1000000000;
}

/* For 0: far off, but not so far that QEMU's nanoseconds overflow. */
static NO_BREAK void interrupt_at(uint64_t cycle)
{
	sbi(SBI_TIMER, cycle ? cycle : READ(time) + (1UL << 50), 0, 0);
}

NO_BREAK uint32_t board_timer_set(uint32_t ns)
{
	struct hart *self = (struct hart *)READ(sscratch);
	uint64_t now = READ(time), left = self->tick_at > now ? self->tick_at - now : 0;

	self->tick_at = ns ? now + ns / NS_PER_CYCLE : 0;
	interrupt_at(self->tick_at);
	return (uint32_t)(left * NS_PER_CYCLE);
}

NO_BREAK void board_relax(void)
{
	__asm__ volatile("" ::: "memory");
}

/* A masked interrupt ends a wfi too. So the timer's can, and a stop's must be kept from it. */
NO_BREAK void board_doze(uint32_t ns)
{
	uint64_t tick_at = ((const struct hart *)READ(sscratch))->tick_at;

	CSR(csrc, sie, STOP_INTERRUPT);
	interrupt_at(READ(time) + ns / NS_PER_CYCLE);
	__asm__ volatile("wfi" ::: "memory");
	interrupt_at(tick_at);
	CSR(csrs, sie, STOP_INTERRUPT);
}

void board_idle(void)
{
	__asm__ volatile("csrsi sstatus, 2; wfi" ::: "memory");
}

bool board_interrupts_off(void)
{
	uint64_t status;

	__asm__ volatile("csrrci %0, sstatus, 2" : "=r"(status) : : "memory");
	return status & INTERRUPTS;
}

void board_interrupts_restore(bool on)
{
	if (on)
		CSR(csrs, sstatus, INTERRUPTS);
}

void board_debug_traps_on(void)
{
}

void board_go_deaf(void)
{
	board_interrupts_off();
}

void board_switch(uintptr_t *save_sp, uintptr_t sp, uintptr_t stack_top, struct thread **current,
		  struct thread *next)
{
	harts[board_cpu()].kernel_stack = stack_top;
	virt_switch(save_sp, sp, current, next);
}

void board_switched_regs(uintptr_t sp, struct kt_regs *regs)
{
	const uint64_t *context = (const uint64_t *)sp;

	regs->s0 = context[0];
	regs->s1 = context[1];
	__builtin_memcpy((char *)regs + offsetof(struct kt_regs, s2), context + 2,
			 10 * sizeof(*context));
	regs->pc = context[CONTEXT_WORDS - 1];
	regs->sp = (uintptr_t)&context[CONTEXT_WORDS];
}

uint64_t virt_page_entry(enum page_flags flags)
{
	return ENTRY_PAGE | (flags & PAGE_WRITE ? 4 : 0) | (flags & PAGE_EXECUTE ? 8 : 0) |
	       (flags & PAGE_USER ? 16 : 0);
}

void virt_use_tables(const uint64_t *top)
{
	SYNC_TABLES();
	CSR(csrw, satp, 8UL << 60 | (uintptr_t)top >> 12); /* Sv39 */
	SYNC_TABLES();
}

void board_serial_put(enum serial_line line, uint8_t byte)
{
	kt_16550_put(line == SERIAL_CONSOLE ? &console : &virt_gdb_uart, byte);
}

int board_serial_get(enum serial_line line)
{
	return kt_16550_get(line == SERIAL_CONSOLE ? &console : &virt_gdb_uart);
}

NO_BREAK void kt_port_debug_trap(enum kt_trap trap, struct kt_regs *regs)
{
	if (trap == KT_TRAP_STOP)
		CSR(csrc, sip, STOP_INTERRUPT);
	kernel_debug_trap(trap, regs, !(regs->sstatus & FROM_KERNEL));
}

/* From user mode. */
NO_BREAK void riscv_debug_trap(struct kt_regs *regs, int64_t cause)
{
	kt_port_debug_trap(cause == CAUSE_BREAKPOINT ? KT_TRAP_BREAKPOINT : KT_TRAP_STOP, regs);
}

void riscv_trap(struct kt_regs *regs, int64_t cause, uint64_t address)
{
	struct trap trap = { .kind = TRAP_OTHER,
			     .from_user = !(regs->sstatus & FROM_KERNEL),
			     .args = { &regs->a0, &regs->a1, &regs->a2 },
			     .result = &regs->a0,
			     .access = cause == CAUSE_FETCH   ? "jump to"
				       : cause == CAUSE_WRITE ? "write to"
							      : "read of",
			     .address = address,
			     .number = (uint64_t)cause,
			     .code = address };

	if (cause < 0) {
		trap.kind = TRAP_TIMER;
	} else if (cause == CAUSE_SYSCALL) {
		trap.kind = TRAP_SYSCALL;
		regs->pc += 4;
	} else if (cause == CAUSE_WRITE && !trap.from_user &&
		   address - regs->sp + PAGE_SIZE < 2 * PAGE_SIZE) {
		trap.kind = TRAP_STACK_OVERFLOW;
	} else if (cause == CAUSE_FETCH || cause == CAUSE_READ || cause == CAUSE_WRITE) {
		trap.kind = TRAP_PAGE_FAULT;
	}
	kernel_trap(regs, &trap);
}
