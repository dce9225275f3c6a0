/* Mistakes that porters make, linked into the example kernel with --wrap. The boot argument
 * debug.mistake=NAME chooses one. */
#include <kt/sysctl.h>

#include "thread.h"
#include "trap.h"

#define WRAP(result, name, ...)            \
	result __real_##name(__VA_ARGS__); \
	result __wrap_##name(__VA_ARGS__); \
	NO_BREAK result __wrap_##name(__VA_ARGS__)

#if defined(__x86_64__)
#define SP rsp
#define STATUS rflags
#define TEMPORARY r11
#elif defined(__i386__)
#define SP esp
#define STATUS eflags
#define TEMPORARY edx
#elif defined(__aarch64__)
#define SP sp
#define STATUS pstate
#define TEMPORARY x17
#elif __riscv_xlen == 32
#define SP sp
#define STATUS mstatus
#define TEMPORARY t6
#else
#define SP sp
#define STATUS sstatus
#define TEMPORARY t6
#endif

static char mistake[32];

KT_SYSCTL(sysctl_mistake, .parent = &kt_sysctl_debug, .name = "mistake", KT_SYSCTL_STRING(mistake),
	  .flags = KT_SYSCTL_WRITABLE);

#define IS(name) (!__builtin_memcmp(mistake, name, sizeof(name)))

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
WRAP(size_t, kt_port_read, void *dst, uint64_t src, size_t len)
{
	if (IS("read-is-memcpy")) {
		__builtin_memcpy(dst, (const void *)src, len);
		return len;
	}

	size_t done = __real_kt_port_read(dst, src, len);

	return IS("read-returns-the-rest") ? len - done : done;
}

WRAP(size_t, kt_port_write, uint64_t dst, const void *src, size_t len)
{
	if (!IS("write-is-memcpy"))
		return __real_kt_port_write(dst, src, len);
	__builtin_memcpy((void *)dst, src, len);
	return len;
}

WRAP(bool, kt_trap, enum kt_trap trap, struct kt_regs *regs)
{
	struct kt_regs before = *regs;

	if (trap == KT_TRAP_BREAKPOINT && IS("breakpoint-not-offered"))
		return false;
	if (trap == KT_TRAP_BREAKPOINT && IS("breakpoint-resets"))
		board_power_off();
	if (trap == KT_TRAP_GDB_INPUT && IS("input-not-offered"))
		return false;
	if (trap == KT_TRAP_DEBUG && IS("debug-is-a-fault"))
		trap = KT_TRAP_FAULT;
	if (trap == KT_TRAP_BREAKPOINT && IS("sp-is-the-frames"))
		regs->SP -= sizeof(*regs);

	bool is_libkts = __real_kt_trap(trap, regs);

	if (IS("sp-is-the-frames"))
		regs->SP = before.SP;
	if (trap == KT_TRAP_BREAKPOINT && IS("nothing-copied-back"))
		*regs = before;
	if (IS("register-not-copied-back"))
		regs->TEMPORARY = before.TEMPORARY;
	if (trap == KT_TRAP_BREAKPOINT && IS("flags-not-copied-back"))
		regs->STATUS = before.STATUS;
	return is_libkts;
}

WRAP(unsigned, kt_selftest, void)
{
#if defined(__aarch64__)
	if (IS("debug-masked"))
		__asm__ volatile("msr daifset, #8");
#endif
	return __real_kt_selftest();
}

WRAP(bool, kt_port_can_break, uint64_t address)
{
	return IS("breaks-anywhere") || __real_kt_port_can_break(address);
}

WRAP(bool, kt_port_cpu_online, unsigned cpu)
{
	return __real_kt_port_cpu_online(IS("absent-cpu-is-online") && cpu ? cpu - 1 : cpu);
}

WRAP(void, kt_port_cpu_interrupt, unsigned cpu)
{
	if (cpu < cpus_online)
		__real_kt_port_cpu_interrupt(cpu);
}

WRAP(uintptr_t, kt_port_thread_next, uintptr_t thread)
{
	uintptr_t next = __real_kt_port_thread_next(thread);

	return !next && IS("list-is-circular") ? __real_kt_port_thread_next(0) : next;
}

WRAP(int, kt_port_gdb_getc, void)
{
	int byte = __real_kt_port_gdb_getc();

	return IS("getc-is-unsigned") ? (uint8_t)byte : byte;
}

WRAP(bool, kt_port_dump_region, unsigned index, struct kt_region *region)
{
	bool exists = __real_kt_port_dump_region(index, region);

	if (IS("region-is-the-image"))
		region->size = (uintptr_t)data_end - region->address;
	return exists;
}

WRAP(void, board_find_disk, struct kt_virtio_disk *disk)
{
	__real_board_find_disk(disk);
	if (IS("disk-not-mapped"))
		*disk = (struct kt_virtio_disk){ .device.base = PAGE_SIZE, .memory = disk->memory };
}

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
