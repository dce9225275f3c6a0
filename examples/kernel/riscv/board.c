/* The stop is an ordinary interrupt, so spin locks poll for it. */
#include "divide.h"
#include "riscv.h"
#include "trap.h"

#define RTC_NS(half) DEVICE(uint32_t, 0x101000 + 4 * (half))
#define NS_PER_CYCLE 100
#define FLOATS 0x2000

/* The scratch register points to this CPU's. entry.S knows the first five. */
static struct hart {
	uintptr_t saved_t1, saved_sp, kernel_stack, fault_stack, boot_stack;
	unsigned cpu;
	uint64_t tick_at;
} harts[MAX_CPUS];

void riscv_main(uintptr_t hart, const void *tree, struct hart *self);
void riscv_trap(struct kt_regs *regs, intptr_t cause, uintptr_t address);
void riscv_debug_trap(struct kt_regs *regs, intptr_t cause);
extern const char riscv_save[];

/* The CPU that is on its way to boot_entry, or NULL for the first. OpenSBI before 1.3 can release
 * a hart before it has stored the address and the argument, so neither may carry this. */
struct hart *riscv_starting;

static const struct kt_device console = { .base = DEVICES + 0x10000000 };

void riscv_main(uintptr_t hart, const void *tree, struct hart *self)
{
	CSR(csrw, scratch, self ? self : harts);
	CSR(csrw, tvec, riscv_save);
	CSR(csrs, status, FLOATS);
	mode_init(hart, !self);
	if (!self)
		kernel_main(virt_command_line(tree));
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
	CSR(csrw, ie, STOP_INTERRUPT | TIMER_INTERRUPT);
}

void board_cpu_start(unsigned cpu, uintptr_t stack_top)
{
	harts[cpu] = (struct hart){ .boot_stack = stack_top, .cpu = cpu };
	riscv_starting = &harts[cpu];
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	mode_start(cpu);
}

NO_BREAK unsigned board_cpu(void)
{
	return ((const struct hart *)READ(scratch))->cpu;
}

uint64_t board_cycles_per_second(void)
{
	return 1000000000 / NS_PER_CYCLE;
}

uint64_t board_time_ns(void)
{
	return board_cycles() * NS_PER_CYCLE;
}

uint64_t board_wall_time(void)
{
	uint64_t low = RTC_NS(0); /* This latches the other half. */

	return divide((uint64_t)RTC_NS(1) << 32 | low, 1000000000);
}

/* For 0: far off, but not so far that QEMU's nanoseconds overflow. */
static inline __attribute__((always_inline)) void interrupt_at(uint64_t cycle)
{
	mode_set_timer(cycle ? cycle : board_cycles() + (1ULL << 50));
}

NO_BREAK uint32_t board_timer_set(uint32_t ns)
{
	struct hart *self = (struct hart *)READ(scratch);
	uint64_t now = board_cycles(), left = self->tick_at > now ? self->tick_at - now : 0;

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
	uint64_t tick_at = ((const struct hart *)READ(scratch))->tick_at;

	CSR(csrc, ie, STOP_INTERRUPT);
	interrupt_at(board_cycles() + ns / NS_PER_CYCLE);
	__asm__ volatile("wfi" ::: "memory");
	interrupt_at(tick_at);
	CSR(csrs, ie, STOP_INTERRUPT);
}

void board_idle(void)
{
	__asm__ volatile("csrsi " NAME(status) ", %0; wfi" : : "i"(INTERRUPTS) : "memory");
}

bool board_interrupts_off(void)
{
	uintptr_t status;

	__asm__ volatile("csrrci %0, " NAME(status) ", %1"
			 : "=r"(status)
			 : "i"(INTERRUPTS)
			 : "memory");
	return status & INTERRUPTS;
}

void board_interrupts_restore(bool on)
{
	if (on)
		CSR(csrs, status, INTERRUPTS);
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
	mode_guard_stack(stack_top);
	virt_switch(save_sp, sp, current, next);
}

void board_switched_regs(uintptr_t sp, struct kt_regs *regs)
{
	const uintptr_t *context = (const uintptr_t *)sp;

	regs->s0 = context[0];
	regs->s1 = context[1];
	__builtin_memcpy((char *)regs + offsetof(struct kt_regs, s2), context + 2,
			 10 * sizeof(*context));
	regs->pc = context[CONTEXT_WORDS - 1];
	regs->sp = (uintptr_t)&context[CONTEXT_WORDS];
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
		mode_end_stop();
	kernel_debug_trap(trap, regs, !(regs->STATUS & FROM_KERNEL));
}

/* From user mode. */
NO_BREAK void riscv_debug_trap(struct kt_regs *regs, intptr_t cause)
{
	kt_port_debug_trap(cause == CAUSE_BREAKPOINT ? KT_TRAP_BREAKPOINT : KT_TRAP_STOP, regs);
}

void riscv_trap(struct kt_regs *regs, intptr_t cause, uintptr_t address)
{
	struct trap trap = { .kind = TRAP_OTHER,
			     .from_user = !(regs->STATUS & FROM_KERNEL),
			     .args = { &regs->a0, &regs->a1, &regs->a2 },
			     .result = &regs->a0,
			     .access = cause == CAUSE_FETCH   ? "jump to"
				       : cause == CAUSE_WRITE ? "write to"
							      : "read of",
			     .address = address,
			     .number = (uintptr_t)cause,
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
