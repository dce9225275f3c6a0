/* A fake machine, on which libkt runs as part of a host process. Each CPU is a thread. */
#ifndef MACHINE_H
#define MACHINE_H

#include <kt/panic.h>
#include <kt/port.h>

#define MACHINE_RAM_AT 0x10000000
#define MACHINE_TICKS_PER_SECOND 3000000000
#define MACHINE_PAGE ((size_t)4096)

struct machine_thread {
	struct machine_thread *next;
	uint32_t tid, pid;
	uintptr_t waits_for;
	const struct kt_account *account;
};

struct machine {
	unsigned cpus;
	unsigned deaf_cpu;                /* if not 0, it never answers */
	bool nowhere_to_stop;             /* every CPU seems to be on its way into libkt */
	_Atomic unsigned lost_interrupts; /* how many of the next ones never arrive */
	void (*on_sync_code)(void);
	bool has_no_clock;
	uint64_t clock_stops_at;
	struct machine_thread *threads;
	/* RAM, in which each odd page is unmapped, and each byte is its page's number. */
	size_t pages;
	size_t disk_size;
	int (*dump_write)(uint64_t offset, const void *data, size_t len); /* in place of the disk */
	unsigned dump_flags;
	unsigned failing_write; /* counted from 1; it and all later ones fail */
	bool fails_once;
	unsigned faulting_call; /* of a port function during the panic, counted from 1 */
	void (*on_clock)(void);
	uint64_t (*clock)(void); /* in place of the machine's own */
	uint64_t (*ticks)(void);
	void (*on_console)(const char *text, size_t len);
	uint32_t tid, pid; /* of what is traced */
	const void *stack; /* real memory that the port can read */
	size_t stack_size;
	bool dumps_stack; /* That memory is a second region of the core. */
	uint64_t secret_page;
	bool users_read_nothing;
	const struct kt_regs *user_regs;
	const char *permitted; /* the one name that a user task may use */
};

/* What a panic leaves behind. */
struct wreck {
	bool halted;
	unsigned calls, writes;
	size_t console_len;
	char console[1 << 16];
	uint8_t record[1 << 14];
	uint8_t disk[];
};

extern struct machine machine;

/* Boot `machine` in a child process, since libkt panics only once, and call `crash` on CPU 0. */
const struct wreck *machine_crash(size_t record_size, void (*crash)(void));

/* Make the calling thread that CPU. */
void machine_become_cpu(unsigned cpu);

/* Have another CPU call `run`, and return once it has started to. */
void machine_start_cpu(unsigned cpu, void (*run)(void));

#endif
