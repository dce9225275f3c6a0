/* A Cortex-M4 on an MPS2. The kernel's threads run on the main stack pointer, with PRIMASK as their
 * mask of interrupts, and user tasks run unprivileged on the other. Every exception comes through
 * libkt's entry, which calls kt_port_exception at the thread's level, so a tick can switch threads.
 */
#include <kt/cortex-m.h>

#include "mps2.h"
#include "trap.h"

#define SYSTICK_CONTROL REGISTER(0xe000e010)
#define SYSTICK_RELOAD REGISTER(0xe000e014)
#define SYSTICK_VALUE REGISTER(0xe000e018)
#define ICSR REGISTER(0xe000ed04)
#define AIRCR REGISTER(0xe000ed0c)
#define SHCSR REGISTER(0xe000ed24)
#define CPACR REGISTER(0xe000ed88)
#define FPCCR REGISTER(0xe000ef34)

#define SYSTICK_ON 7 /* with its interrupt, from the CPU's clock */
#define TICK_CLEAR (1U << 25)
#define TICK_PENDING (1U << 26)
#define SYSTEM_RESET 0x05fa0004
#define FAULTS_ON (7U << 16)
#define FLOATS_ON (15U << 20)

#define SVCALL 11
#define SYSTICK 15

void mps2_main(void)
{
	SHCSR = FAULTS_ON;
	CPACR = FLOATS_ON;
	FPCCR = 0; /* The kernel saves the FPU's registers itself. */
	kernel_main(mps2_command_line());
}

void board_cpu_init(unsigned cpu, uintptr_t fault_stack_top)
{
	(void)cpu, (void)fault_stack_top; /* libkt's entry has a stack for faults. */
	board_timer_set(TICK_NS);
}

void board_cpu_start(unsigned cpu, uintptr_t stack_top)
{
	(void)cpu, (void)stack_top;
}

void board_reset(void)
{
	for (AIRCR = SYSTEM_RESET;;)
		board_relax();
}

NO_BREAK unsigned board_cpu(void)
{
	return 0;
}

void board_cpu_stop(unsigned cpu)
{
	(void)cpu;
}

/* A tick that is due has a nanosecond left, and a cycle is too short for SysTick. Its counter reads
 * 0 until it is loaded, which must not pass for a timer that is off. */
NO_BREAK uint32_t board_timer_set(uint32_t ns)
{
	uint32_t cycles = SYSTICK_VALUE;
	uint32_t left = SYSTICK_CONTROL & 1 ? (cycles ? cycles : SYSTICK_RELOAD) * NS_PER_CYCLE : 0;

	SYSTICK_CONTROL = 0;
	left = ICSR & TICK_PENDING ? 1 : left;
	ICSR = ns && ns < 2 * NS_PER_CYCLE ? TICK_PENDING : TICK_CLEAR;
	if (ns >= 2 * NS_PER_CYCLE) {
		SYSTICK_RELOAD = ns / NS_PER_CYCLE;
		SYSTICK_VALUE = 0;
		SYSTICK_CONTROL = SYSTICK_ON;
	}
	return left;
}

NO_BREAK void board_relax(void)
{
	__asm__ volatile("" ::: "memory");
}

/* An interrupt that only PRIMASK holds back ends a wfi too. */
NO_BREAK void board_doze(uint32_t ns)
{
	uint32_t until_tick = board_timer_set(ns);

	__asm__ volatile("wfi" ::: "memory");
	board_timer_set(until_tick);
}

void board_idle(void)
{
	__asm__ volatile("cpsie i; wfi" ::: "memory");
}

bool board_interrupts_off(void)
{
	uint32_t masked;

	__asm__ volatile("mrs %0, primask; cpsid i" : "=r"(masked) : : "memory");
	return !masked;
}

void board_interrupts_restore(bool on)
{
	if (on)
		__asm__ volatile("cpsie i" ::: "memory");
}

void board_debug_traps_on(void)
{
}

void board_go_deaf(void)
{
	board_interrupts_off();
}

uintptr_t board_new_context(uintptr_t stack_top, void (*run)(void))
{
	uintptr_t *context = (uintptr_t *)stack_top - CONTEXT_WORDS;

	context[0] = (uintptr_t)run;
	context[CONTEXT_WORDS - 1] = (uintptr_t)mps2_thread_entry;
	return (uintptr_t)context;
}

void board_switch(uintptr_t *save_sp, uintptr_t sp, uintptr_t stack_top, struct thread **current,
		  struct thread *next)
{
	mps2_guard_stack(stack_top ? stack_top : (uintptr_t)boot_stack_top);
	mps2_switch(save_sp, sp, current, next);
}

void board_switched_regs(uintptr_t sp, struct kt_regs *regs)
{
	const uintptr_t *context = (const uintptr_t *)sp;

	__builtin_memcpy((char *)regs + offsetof(struct kt_regs, r4), context,
			 8 * sizeof(*context));
	regs->pc = context[CONTEXT_WORDS - 1] & ~1U;
	regs->psp = regs->sp = (uintptr_t)&context[CONTEXT_WORDS];
}

/* Apart, so that its buffer is in no other trap's frame, which saved stacks would have to span. */
static __attribute__((noinline)) void user_fault(struct kt_exception *exception, struct trap *trap)
{
	char text[KT_EXCEPTION_TEXT_SIZE];

	kt_exception_describe(exception, text, sizeof(text));
	trap->text = text;
	kernel_trap(&exception->regs, trap);
	trap->text = NULL;
}

static __attribute__((noinline)) void other_trap(struct kt_exception *exception, bool from_user)
{
	struct kt_regs *regs = &exception->regs;
	struct trap trap = { .kind = exception->number == SYSTICK  ? TRAP_TIMER
				     : exception->number == SVCALL ? TRAP_SYSCALL
								   : TRAP_OTHER,
			     .from_user = from_user,
			     .args = { &regs->r0, &regs->r1, &regs->r2 },
			     .result = &regs->r0 };

	if (trap.kind != TRAP_OTHER)
		kernel_trap(regs, &trap);
	else if (from_user)
		user_fault(exception, &trap);
	else if (!kt_trap(KT_TRAP_FAULT, regs))
		kt_panic_exception(exception);
}

NO_BREAK void kt_port_exception(struct kt_exception *exception)
{
	bool from_user = exception->regs.control & 1;

	if (exception->trap == KT_TRAP_BREAKPOINT)
		kernel_debug_trap(KT_TRAP_BREAKPOINT, &exception->regs, from_user);
	else
		other_trap(exception, from_user);
}
