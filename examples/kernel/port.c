/* All that this kernel writes for libkt, besides its calls to kt_trap and the set-up in main.c and
 * recorder.c. */
#include <kt/paging.h>
#include <kt/port.h>
#include <kt/udp.h>

#include "console.h"
#include "memory.h"
#include "settings.h"
#include "thread.h"
#include "transports.h"

#define FIRMWARE_SIZE (2UL << 20)
#define SPINS_BEFORE_NAPS 200
#define FIRST_NAP_NS 50000
#define LONGEST_NAP_NS 2000000

#ifndef SMALL_BOARD
/* What lies below the kernel is the firmware's. A 32-bit linker cannot put an address in the 64
 * bits of `physical`, so RAM is made at each call. */
static const volatile uintptr_t physical = (uintptr_t)text_physical,
				alias = (uintptr_t)ram_alias + FIRMWARE_SIZE;
#define RAM (&(struct kt_ram){ physical, RAM_PAGES * PAGE_SIZE - FIRMWARE_SIZE, alias, NULL })

KT_NO_SANITIZE size_t kt_port_read(void *dst, uint64_t src, size_t len)
{
	return kt_paging_read(RAM, dst, src, board_mapped(src, len));
}

KT_NO_SANITIZE size_t kt_port_write(uint64_t dst, const void *src, size_t len)
{
	return kt_paging_write(RAM, dst, src, board_mapped(dst, len));
}
#endif

int kt_port_gdb_getc(void)
{
	if (gdb_transport)
		return kt_gdb_transport_getc();
	return board_serial_get(console_is_shared ? SERIAL_CONSOLE : SERIAL_GDB);
}

void kt_port_gdb_putc(uint8_t byte)
{
	if (gdb_transport)
		kt_gdb_transport_putc(byte);
	else
		board_serial_put(console_is_shared ? SERIAL_CONSOLE : SERIAL_GDB, byte);
}

bool kt_port_can_break(uint64_t address)
{
	return address < (uintptr_t)no_break_start || address >= (uintptr_t)no_break_end;
}

void kt_port_console_write(const char *text, size_t len)
{
	console_write(text, len);
}

uint64_t kt_port_time_ns(void)
{
	return board_time_ns();
}

uint64_t kt_port_ticks_per_second(void)
{
	return board_cycles_per_second();
}

void kt_port_pin(struct kt_pin *pin)
{
	bool interrupts = board_interrupts_off();
	const struct thread *self = cpus_online ? this_cpu(current_thread) : NULL;

	*pin = (struct kt_pin){ .cpu = board_cpu(),
				.tid = self ? self->tid : 0,
				.pid = self ? self->pid : 0,
				.ticks = board_cycles(),
				.saved = interrupts };
}

void kt_port_unpin(const struct kt_pin *pin)
{
	board_interrupts_restore(pin->saved);
}

unsigned kt_port_cpu(void)
{
	return board_cpu();
}

bool kt_port_cpu_online(unsigned cpu)
{
	return cpu == 0 || cpu < cpus_online;
}

void kt_port_cpu_interrupt(unsigned cpu)
{
	board_cpu_stop(cpu);
}

/* Stopped CPUs that spin would take the host's processors from the one that has work to do. Most
 * stops are brief, so the naps start short. */
void kt_port_doze(unsigned round)
{
	if (round < SPINS_BEFORE_NAPS || board_cpu() >= cpus_online)
		board_relax();
	else if (round - SPINS_BEFORE_NAPS < LONGEST_NAP_NS / FIRST_NAP_NS)
		board_doze((round - SPINS_BEFORE_NAPS + 1) * FIRST_NAP_NS);
	else
		board_doze(LONGEST_NAP_NS);
}

uintptr_t kt_port_thread_self(void)
{
	return (uintptr_t)this_cpu(current_thread);
}

uintptr_t kt_port_thread_next(uintptr_t thread)
{
	return (uintptr_t)(thread ? ((struct thread *)thread)->next : all_threads);
}

void kt_port_thread_describe(uintptr_t handle, struct kt_thread *description)
{
	const struct thread *thread = (const struct thread *)handle;

	description->tid = thread->tid;
	description->pid = thread->pid;
	__builtin_memcpy(description->name, thread->name, sizeof(thread->name));
	description->is_idle = thread->is_idle;
	description->account = &thread->account;
	description->state = KT_THREAD_RUNNING;
	for (unsigned cpu = 0; cpu < cpus_online; cpu++)
		if (per_cpu(current_thread, cpu) == thread)
			return;

	/* The scheduler marks a thread as running a moment before it switches to it. */
	description->state =
		thread->state == KT_THREAD_RUNNING ? KT_THREAD_RUNNABLE : thread->state;
	if (thread->state == KT_THREAD_BLOCKED && thread->waits_for) {
		description->waits_for = (uintptr_t)thread->waits_for;
		description->owner = thread->waits_for->owner ? thread->waits_for->owner->tid : 0;
	}
	if (thread->saved_sp) {
		board_switched_regs(thread->saved_sp, &description->regs);
		description->known_regs = KT_REGS_SWITCHED;
	}
}

bool kt_port_user_regs(uintptr_t handle, struct kt_regs *regs)
{
	const struct kt_regs *saved = ((const struct thread *)handle)->user_regs;

	if (saved)
		*regs = *saved;
	return saved;
}

struct kt_float_regs *kt_port_float_regs(uintptr_t handle)
{
	struct thread *thread = (struct thread *)handle;

	return thread->user_regs ? &thread->float_regs : NULL;
}

void kt_port_resumed(uint64_t ns)
{
	stopped_ns += ns;
}

/* All tasks share one address space. */
size_t kt_port_user_read(uintptr_t thread, void *dst, uint64_t src, size_t len)
{
	(void)thread;
	return kt_port_read(dst, src, memory_accessible(src, len, PAGE_USER));
}

/* One region will do: libkt leaves out the guard pages and the RAM that is not mapped. */
bool kt_port_dump_region(unsigned index, struct kt_region *region)
{
	region->address = (uintptr_t)text_start;
	region->size = (uintptr_t)ram_end - (uintptr_t)text_start;
	return index == 0;
}

#ifndef SMALL_BOARD
int kt_port_dump_write(uint64_t offset, const void *data, size_t len)
{
	static _Alignas(PAGE_SIZE) char memory[KT_VIRTIO_MEMORY_SIZE];
	static struct kt_virtio_disk disk = { .memory = memory,
					      .virtual_offset = (uintptr_t)physical_offset };

	if (dump_host)
		return kt_udp_dump_write(dump_host, offset, data, len);
	if (dump_flash)
		return kt_flash_write(dump_flash, offset, data, len);
	if (!disk.device.base)
		board_find_disk(&disk);
	return kt_virtio_write(&disk, offset, data, len);
}

void kt_port_dump_end(bool is_whole)
{
	if (dump_host)
		kt_udp_dump_end(dump_host, is_whole);
}
#endif

enum kt_page_kind kt_port_page_kind(uint64_t address)
{
	return memory_kind(address);
}

void kt_port_counters(struct kt_usage *totals)
{
	totals->of[KT_CYCLES] = board_cycles();
}

void kt_port_yield(void)
{
	thread_yield();
}

bool kt_port_permits(enum kt_action action, const char *name)
{
	(void)name;
	return action == KT_ACTION_GET_SYSCTL || thread_self()->is_privileged;
}

void kt_port_halt(enum kt_halt_reason reason)
{
	if (reason == KT_HALT_REBOOT || (reason == KT_HALT_PANIC && reboot_on_panic))
		board_reset();
	board_power_off();
}
