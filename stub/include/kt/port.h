/* The port: the functions that a kernel writes for libkt.
 *
 * Write the groups for the facilities that you use. An optional group has defaults, which your
 * definitions replace at link time; define all of a group or none of it.
 *
 * Unless it says otherwise, each may be called in any context, including an NMI and a panic, with
 * the other CPUs stopped at any instruction. So it must not sleep, lock or allocate. libkt zeroes
 * a structure before asking you to fill it in, and later versions add only members for which zero
 * means "not known". */
#ifndef KT_PORT_H
#define KT_PORT_H

#include <kt/abi/thread.h>
#include <kt/regs.h>
#include <kt/trap.h>

KT_BEGIN_DECLS

/* ---- Memory: for gdb and panics */

/* Copy up to len bytes from kernel address src, and return how many were copied before the first
 * bad one. Must not fault or read a device. An address that is too wide for a pointer is bad. */
size_t kt_port_read(void *dst, uint64_t src, size_t len);

/* ---- The debugger's line: for gdb */

/* Like kt_port_read. It must also write read-only text, and leave the instruction cache right.
 * Store an aligned 2 or 4 bytes at once: another CPU may be running that instruction. */
size_t kt_port_write(uint64_t dst, const void *src, size_t len);

/* Return the next byte that the debugger sent, or -1 at once if there is none. */
int kt_port_gdb_getc(void);

/* Send one byte unchanged, polling until the device takes it. If the line can stall, drop bytes
 * after some seconds, as libkt's drivers do: no lease ends a stop while this waits. */
void kt_port_gdb_putc(uint8_t byte);

/* ---- The debugger's traps: for kt/entry.h */

/* Acknowledge the interrupt if it is one, call kt_trap, and deal with a trap that is not libkt's.
 * It must not switch threads, since the stack is the CPU's. */
void kt_port_debug_trap(enum kt_trap trap, struct kt_regs *regs);

/* ---- Optional: where gdb may break. By default libkt follows the direct calls from the CPU's
 * vector to kt_trap, and from the functions named below, and refuses what it finds, and code that
 * is about to use a register that a trap overwrites. If it finds no way to kt_trap, it refuses
 * every breakpoint. */

/* Return false for your own code that handles a breakpoint: the way from that trap to kt_trap and
 * back; kt_port_cpu, kt_port_read and kt_port_write; kt_port_doze, which other CPUs run while
 * breakpoints are planted; and any that a trap would corrupt. libkt knows
 * its own. It also avoids stopping a CPU there, where gdb would mistake it for the thread having
 * moved. */
bool kt_port_can_break(uint64_t address);

/* ---- Optional: floating point, for gdb. By default those registers are unavailable. */

/* Where that thread's are saved now, or NULL. gdb may change them. */
struct kt_float_regs *kt_port_float_regs(uintptr_t thread);

/* ---- Optional: the debugger's stops. By default the kernel is not told. */

/* The world is about to go on, after the debugger has kept it stopped for this long by
 * kt_port_time_ns. Put watchdogs off. libkt's own accounts leave that time out. */
void kt_port_resumed(uint64_t stopped_ns);

/* ---- The console: for panics */

/* Print text by polling, whoever holds the console's lock. Lines end in "\n". */
void kt_port_console_write(const char *text, size_t len);

/* ---- Staying on a CPU: for tracing */

struct kt_pin {
	unsigned cpu;
	uint32_t tid, pid; /* of the current thread; 0 if there is none */
	uint64_t ticks;    /* kt_port_time_ns(), or a quicker clock: see kt_port_ticks_per_second */
	uintptr_t saved;   /* yours, for kt_port_unpin */
};

/* Keep the scheduler off this CPU until kt_port_unpin, by turning off preemption or interrupts, and
 * fill in all of *pin, which is not zeroed. Calls nest. Every event calls both, so they should be
 * quick, and must not trace. */
void kt_port_pin(struct kt_pin *pin);
void kt_port_unpin(const struct kt_pin *pin);

/* ---- Optional: a clock. By default lines and panics have no time. */

/* Nanoseconds since boot. It must not go back, and should advance while interrupts are off. */
uint64_t kt_port_time_ns(void);

/* ---- Optional: a quicker clock, for traces. By default a pin's ticks are nanoseconds. */

/* The constant rate of a pin's ticks, below 2^34. Each CPU may count from its own start, since
 * libkt sets them all by kt_port_time_ns. */
uint64_t kt_port_ticks_per_second(void);

/* ---- Optional: several CPUs. By default there is one. */

/* This CPU's number, which is below KT_MAX_CPUS. */
unsigned kt_port_cpu(void);

/* Whether that CPU runs, and is ready to take kt_port_cpu_interrupt. */
bool kt_port_cpu_online(unsigned cpu);

/* Make that CPU call kt_trap(KT_TRAP_STOP), if possible even while its interrupts are off. */
void kt_port_cpu_interrupt(unsigned cpu);

/* ---- Optional: threads. By default each CPU shows as one thread.
 *
 * A handle is the address of the kernel's structure for the thread. If the list is corrupt,
 * libkt survives a fault or a cycle in these, and reports that threads are missing. */

struct kt_account;

struct kt_thread {
	uint32_t tid; /* unique, from 1 to KT_TID_MAX */
	uint32_t pid; /* the task or process that it belongs to; 0 for the kernel */
	char name[KT_THREAD_NAME_SIZE]; /* needs no NUL if it fills the array */
	enum kt_thread_state state;
	/* Where it will resume. libkt ignores these for a thread that is on a CPU. */
	struct kt_regs regs;
	uint64_t known_regs; /* which of them you filled in, usually KT_REGS_SWITCHED */

	/* The object on which it is blocked or spins now, and the tid of the thread that holds
	 * that. A cycle of owners is shown as a deadlock, so leave `owner` 0 if the wait can time
	 * out. */
	uintptr_t waits_for;
	uint32_t owner;

	/* For stackshots. */
	bool is_idle;
	uint64_t task_id; /* if pids are reused, one that is not; the kernel's is 0 */
	char task_name[KT_THREAD_NAME_SIZE];
	const struct kt_account *account;
};

/* The thread on this CPU, or 0 if there is none yet. */
uintptr_t kt_port_thread_self(void);

/* The thread after `thread`, or the first if that is 0. Returns 0 after the last. */
uintptr_t kt_port_thread_next(uintptr_t thread);

void kt_port_thread_describe(uintptr_t thread, struct kt_thread *description);

/* ---- Optional: user stacks, for samples, stackshots and corpses. By default there are none. */

/* Fill in the pc, stack pointer and frame pointer with which the thread last left user mode, and
 * return true; or return false for a kernel thread. */
bool kt_port_user_regs(uintptr_t thread, struct kt_regs *regs);

/* Like kt_port_read, for the memory that this thread's user mode may read. */
size_t kt_port_user_read(uintptr_t thread, void *dst, uint64_t src, size_t len);

/* ---- Optional: cores. By default a panic writes none. */

#define KT_DUMP_BLOCK 4096

struct kt_region {
	uint64_t address; /* virtual */
	uint64_t size;
};

/* Describe region number `index` of the memory that a core should hold, or return false after
 * the last. Regions do not overlap. Pages that kt_port_read refuses are left out of the core. */
bool kt_port_dump_region(unsigned index, struct kt_region *region);

/* Write to the dump device by polling, and return once the data is stored. Offset and length are
 * multiples of KT_DUMP_BLOCK, and data lies in the dump buffer given to kt_panic_init. Block 0 is
 * written again after each write. Returns 0, KT_EFULL past the device's end, KT_EIO, KT_ENODEV, or
 * KT_EPERM if the device must not be written. kt_selftest writes 0 bytes far past the end. */
int kt_port_dump_write(uint64_t offset, const void *data, size_t len);

/* ---- Optional: the end of a core. By default the dump device is not told. */

/* The last kt_port_dump_write of a core has returned. A later one begins another core. */
void kt_port_dump_end(bool is_whole);

/* ---- Optional: which pages matter, for cores. By default all are ordinary. */

enum kt_page_kind {
	KT_PAGE_ORDINARY,
	KT_PAGE_ESSENTIAL, /* written early, and in a minimal core: at least the kernel's data and
			      constants */
	KT_PAGE_FREE,      /* left out */
	KT_PAGE_SECRET,    /* left out, and no backtrace, record, stackshot or sample reads it */
};

/* The kind of the 4 KiB at that address, within a region. It is asked several times for each, and
 * for each frame of a backtrace. */
enum kt_page_kind kt_port_page_kind(uint64_t address);

/* ---- Optional: a record that outlives a reset. By default libkt writes the CPU's caches back,
 * on RISC-V if it is compiled for Zicbom. */

/* Write these bytes back from the caches to RAM. */
void kt_port_persist(const void *data, size_t len);

/* ---- Optional: counters, for accounts and samples. By default there are none. */

struct kt_usage;

/* Fill in this CPU's running totals of the metrics that kt_account_init was told of. Widen
 * them to 64 bits, so that they never wrap. */
void kt_port_counters(struct kt_usage *totals);

/* ---- Optional: waiting. By default libkt spins. */

/* Let other threads run for a moment. Called only from a thread, never in a trap or a stop. */
void kt_port_yield(void);

/* ---- Optional: resting in a stop. By default stopped CPUs spin. */

/* A CPU that waits, for the debugger or to be let go, calls this over and over with interrupts off,
 * and counts the rounds from 0. It may halt for a millisecond or two, and must not fault. The CPU
 * that reads the debugger's line dozes only if that is reliable. */
void kt_port_doze(unsigned round);

/* ---- Optional: user tasks. By default they may do nothing. */

/* Later versions add more, so refuse those that you do not know. */
enum kt_action {
	KT_ACTION_GET_SYSCTL,
	KT_ACTION_SET_SYSCTL,
	KT_ACTION_TRACE,     /* control an instance of the tracer, or its sampling */
	KT_ACTION_STACKSHOT, /* its name is "" */
};

/* Whether the current user task may do that, to the thing of that name. Called from its thread,
 * with no lock of libkt's held. */
bool kt_port_permits(enum kt_action action, const char *name);

/* ---- Optional: the end. By default it returns. */

enum kt_halt_reason {
	KT_HALT_PANIC,  /* the panic path is done; if you return, this CPU spins */
	KT_HALT_KILLED, /* gdb's `kill`; if you return, it acts as `detach` */
	KT_HALT_REBOOT, /* the monitor's `reboot`; if you return, it says that it cannot */
};

/* Power off or reset the machine. */
void kt_port_halt(enum kt_halt_reason reason);

KT_END_DECLS

#endif
