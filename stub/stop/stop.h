/* Stopping the world: the one mechanism behind gdb, panics and stackshots.
 *
 * A CPU enters with the registers that it is to be seen with, may try to stop the world, and
 * leaves. It enters with IRQs off, and libkt masks all else that it can until it leaves. It parks
 * only inside these calls. */
#ifndef KT_STUB_STOP_H
#define KT_STUB_STOP_H

#include "stub/arch/arch.h"

#ifndef KT_STOP_STACK_SIZE
#define KT_STOP_STACK_SIZE (KT_IS_SMALL ? 512 * sizeof(void *) : 16384)
#endif

/* In the small profile the stack for stops comes with whichever facility is turned on first. Until
 * then a stop stays on its caller's. */
extern void *kt_stop_stack_top;

/* False if this CPU has entered already: the caller is nested, and must not leave. */
bool kt_stop_enter(struct kt_regs *regs, uint64_t known_regs);

bool kt_stop_has_entered(void);

/* Be seen with these from now on. For a nested caller that will never return. */
void kt_stop_show(struct kt_regs *regs, uint64_t known_regs);

/* Parks first, if another CPU has asked. */
void kt_stop_leave(void);

/* Stop the other CPUs, call run(arg) on libkt's own stack, let them go, and return true.
 * If another CPU is first, park until it lets go, and return false. */
bool kt_stop_world(void (*run)(void *), void *arg);

bool kt_is_stub_code(uint64_t address);

/* False there, and where the port says so. */
bool kt_can_break(uint64_t address);

/* ---- For the CPU that stopped the world */

bool kt_stop_is_mine(void);

/* kt_port_time_ns, or KT_NO_TIME if that faults. */
uint64_t kt_stop_time_ns(void);

struct kt_stopped_cpu {
	struct kt_regs *regs;
	uint64_t known_regs;
	uintptr_t thread;
	uintptr_t sp; /* as it was on entry */
};

/* Whether that memory is the trap handler's. To call a function gdb writes below the stack pointer,
 * which is where a handler lives unless it has a stack of its own. */
static inline bool kt_holds_handler(const struct kt_stopped_cpu *stopped, uint64_t address,
				    size_t len)
{
	const uintptr_t handler_size = 4096, own_size = 1024;

	return stopped->sp - (uintptr_t)stopped->regs < handler_size && address < stopped->sp &&
	       address + len > (uintptr_t)stopped->regs - own_size;
}

/* Call run(arg), and return false if it faulted or panicked. Calls may nest. */
bool kt_stop_try(void (*run)(void *), void *arg);

/* If this CPU is within kt_stop_try, the mark that abandons the innermost; else 0. */
uintptr_t kt_stop_try_mark(void);

/* ---- The other CPUs */

#if KT_MAX_CPUS > 1

/* Whether another CPU is waiting for this one to park. */
bool kt_stop_is_asked(void);

/* Whether kt_port_cpu_interrupt was called for this CPU since this was last asked. */
bool kt_stop_take_interrupt(void);

/* Whether this CPU should go on for a moment, and be interrupted again. It should if it is on its
 * way into or out of libkt: gdb would take those registers for the thread's own progress. */
bool kt_stop_defer(struct kt_regs *regs);

/* The rest is for the CPU that stopped the world. */

/* Keep a CPU from going on with the world, through any stops until kt_stop_end_holds. Meanwhile one
 * of the held CPUs calls `while_held` over and over, which must not wait, but may stop the world.
 */
void kt_stop_hold(unsigned cpu, void (*while_held)(void));
void kt_stop_end_holds(void);

/* Call patch(arg), which changes code, while the other CPUs run only libkt's own. Each of them
 * discards what it has fetched before it runs any other. False if a CPU does not stop, so that
 * nothing was called, or if the call faulted. */
bool kt_stop_patch(void (*patch)(void *), void *arg);

/* Let only this CPU go on after this stop. It must stop the world again within an instruction. */
void kt_stop_go_alone(void);

bool kt_stop_is_online(unsigned cpu);

/* NULL if that CPU is offline, or did not answer in time. */
const struct kt_stopped_cpu *kt_stop_cpu(unsigned cpu);

#else

extern struct kt_stopped_cpu kt_stopped_alone;

static inline bool kt_stop_patch(void (*patch)(void *), void *arg)
{
	bool is_done = kt_stop_try(patch, arg);

	kt_arch_sync_code();
	return is_done;
}

static inline const struct kt_stopped_cpu *kt_stop_cpu(unsigned cpu)
{
	(void)cpu;
	return &kt_stopped_alone;
}

#define kt_stop_is_asked() false
#define kt_stop_take_interrupt() false
#define kt_stop_defer(regs) false
#define kt_stop_hold(cpu, while_held) ((void)(while_held))
#define kt_stop_end_holds() ((void)0)
#define kt_stop_go_alone() ((void)0)
#define kt_stop_is_online(cpu) true

#endif

#endif
