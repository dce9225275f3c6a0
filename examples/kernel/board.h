/* What the portable part of the kernel needs from a board. Each board has a folder. */
#ifndef BOARD_H
#define BOARD_H

#include <kt/drivers.h>
#include <kt/regs.h>
#include <kt/sanitize.h>

/* A SMALL_BOARD has one CPU, no MMU and no virtio, so it has its own kt_port_read, kt_port_write
 * and kt_port_dump_write. libkt has no probes for it. */
#define MAX_CPUS (KT_MAX_CPUS < 32 ? KT_MAX_CPUS : 32)
#define PAGE_SIZE 4096UL
#define RAM_PAGES 8192
#define TICK_NS 4000000UL

/* For code that libkt needs in order to handle a breakpoint. See kt_port_can_break. */
#define NO_BREAK KT_NO_SANITIZE __attribute__((noinline, section(".text.no_break")))

/* ---- Start-up. The boot CPU enters kernel_main, and each later one kernel_cpu_main. */

KT_NORETURN void kernel_main(const char *command_line);
KT_NORETURN void kernel_cpu_main(void);

void board_init(void);
/* Set up this CPU's traps and timer. Faults that cannot trust the stack use the one given. */
void board_cpu_init(unsigned cpu, uintptr_t fault_stack_top);
/* The CPU must be online before the next is started. */
void board_cpu_start(unsigned cpu, uintptr_t stack_top);
void board_power_off(void);
void board_reset(void);

/* ---- CPUs */

unsigned board_cpu(void);
void board_cpu_stop(unsigned cpu);
uint64_t board_time_ns(void);
/* A counter with a constant rate. */
uint64_t board_cycles(void);
uint64_t board_cycles_per_second(void);
/* Seconds since 1970. */
uint64_t board_wall_time(void);
/* Interrupt this CPU once after that long, or with 0 never. Returns what was left. */
uint32_t board_timer_set(uint32_t ns);
void board_relax(void);
/* With interrupts off: halt for at most that long. Those that are pending or due stay so. */
void board_doze(uint32_t ns);
/* Turn interrupts on, and wait for one. */
void board_idle(void);
/* Returns whether they were on. */
bool board_interrupts_off(void);
void board_interrupts_restore(bool on);
/* In a trap: let watchpoints and board_cpu_stop through again. */
void board_debug_traps_on(void);
/* Mask all that can be masked. Only the return from a trap undoes it. */
void board_go_deaf(void);

/* ---- Threads */

struct thread;

/* Make a stack that board_switch will enter at run(), and return its stack pointer. */
uintptr_t board_new_context(uintptr_t stack_top, void (*run)(void));
/* Sets *current together with the stack, so that a debugger never finds them at odds. */
void board_switch(uintptr_t *save_sp, uintptr_t sp, uintptr_t stack_top, struct thread **current,
		  struct thread *next);
/* The registers that board_switch saved at `sp`: KT_REGS_SWITCHED. */
void board_switched_regs(uintptr_t sp, struct kt_regs *regs);
/* Only user mode uses these registers. */
void board_float_save(struct kt_float_regs *regs);
void board_float_load(const struct kt_float_regs *regs);
KT_NORETURN void board_enter_user(void (*run)(void), uintptr_t stack_top);

/* ---- Paging. All RAM has one fixed address, and each page is mapped there or not at all.
 * For the kernel alone it is also all writable at ram_alias. */

enum page_flags {
	PAGE_READ = 1,
	PAGE_WRITE = 2,
	PAGE_EXECUTE = 4,
	PAGE_USER = 8,
};

/* From the linker script. */
extern char ram_start[], physical_offset[], kept_start[], text_start[], text_end[], rodata_end[],
	user_end[], data_end[], percpu_start[], percpu_end[], boot_stack[], boot_stack_top[],
	shadow_start[], ram_end[];
/* These may be too far for code to reach, so only data may hold their addresses. */
extern char text_physical[], ram_alias[];
extern const char build_id_note[], no_break_start[], no_break_end[];

/* Only for pages that are not mapped yet, so no TLB has to be told. */
void board_map(uintptr_t start, uintptr_t end, enum page_flags flags);
enum page_flags board_page_flags(uint64_t address);
void board_paging_on(void);

/* How many of those bytes come before a page that is not mapped, if no page table says so. */
#ifdef NO_MMU
size_t board_mapped(uint64_t address, size_t len);
#else
#define board_mapped(address, len) (len)
#endif

/* ---- Devices, all polled */

enum serial_line {
	SERIAL_CONSOLE,
	SERIAL_GDB,
};

void board_serial_put(enum serial_line line, uint8_t byte);
int board_serial_get(enum serial_line line);

/* Fill in `device` and `is_pci`, if there is a disk. */
void board_find_disk(struct kt_virtio_disk *disk);

#endif
