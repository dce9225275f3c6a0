/* Checks of the debugger's line and of what a core needs. */
#include "stub/base/deadline.h"
#include "stub/base/dump_buffer.h"
#include "stub/selftest/selftest.h"
#include "stub/stop/threads.h"

#define MOST_WAITING_BYTES 65536
#define SLOWEST_GREETING_NS (4 * KT_SECOND) /* libkt's drivers give up after five */
#define LONGEST_TICK_NS KT_SECOND
#define MOST_REGIONS 4096

/* Past the end of any device, and far from a dump even if the port cuts it to fewer bits. */
#define BEYOND_THE_END (((uint64_t)1 << 62) - KT_DUMP_BLOCK)

_Atomic bool kt_input_was_offered;

enum kt_verdict kt_check_line(void)
{
	static const char greeting[] = "libkt self-test\r\n";
	unsigned count = 0;

	if (!kt_port_gdb_getc || !kt_port_gdb_putc)
		return kt_verdict(KT_NOT_TRIED, "the port has no line for gdb");

	kt_if_it_faults("kt_port_gdb_getc faulted. Look at whether the UART is mapped");
	for (int byte; (byte = kt_port_gdb_getc()) != -1;)
		if (byte < 0 || byte > 255 || ++count > MOST_WAITING_BYTES)
			return kt_verdict(
				KT_FAILED,
				"kt_port_gdb_getc %s %d. It must return a byte from 0 to "
				"255, or -1 when there is none",
				count > MOST_WAITING_BYTES ? "keeps returning" : "returned", byte);

	uint64_t start = kt_stop_time_ns();

	kt_if_it_faults("kt_port_gdb_putc faulted. Look at whether the UART is mapped");
	for (const char *at = greeting; *at; at++)
		kt_port_gdb_putc((uint8_t)*at);
	if (kt_stop_time_ns() - start > SLOWEST_GREETING_NS)
		return kt_verdict(KT_FAILED,
				  "kt_port_gdb_putc took seconds for one line. Look at the "
				  "UART's address, clock and flow control");
	return kt_verdict(KT_PASSED, "neither function waits. Only you can tell whether \"libkt "
				     "self-test\" came out at the other end");
}

void kt_prepare_input(void)
{
	kt_selftest_wait(&kt_input_was_offered, LONGEST_TICK_NS);
}

enum kt_verdict kt_check_input(void)
{
	if (!kt_input_was_offered)
		return kt_verdict(KT_NOT_TRIED,
				  "no KT_TRAP_GDB_INPUT came. That is right if only the line's "
				  "interrupt passes it. If a timer tick should, gdb cannot attach");
	return kt_verdict(KT_PASSED, "KT_TRAP_GDB_INPUT comes");
}

static bool region_at(unsigned index, struct kt_region *region)
{
	*region = (struct kt_region){ 0 };
	return kt_port_dump_region(index, region);
}

static unsigned regions_holding(uint64_t address)
{
	struct kt_region region;
	unsigned count = 0;

	for (unsigned index = 0; region_at(index, &region); index++)
		count += address - region.address < region.size;
	return count;
}

enum kt_verdict kt_check_regions(void)
{
	struct kt_thread_walk walk = { 0 };
	struct kt_region region;
	unsigned count = 0;

	while (region_at(count, &region))
		if (++count > MOST_REGIONS)
			return kt_verdict(KT_FAILED,
					  "kt_port_dump_region must return false after the last");
	if (!count && !kt_dump_buffer)
		return kt_verdict(KT_NOT_TRIED, "the port writes no cores");
	if (!kt_dump_buffer)
		return kt_verdict(KT_FAILED, "there are regions, but kt_panic_init was given no "
					     "dump_buffer, so a panic writes no core");
	for (unsigned index = 0; region_at(index, &region); index++)
		if (regions_holding(region.address) > 1)
			return kt_verdict(KT_FAILED,
					  "region %u of kt_port_dump_region overlaps another",
					  index);
	if (!regions_holding((uintptr_t)&kt_dump_buffer))
		return kt_verdict(
			KT_FAILED,
			"no region of kt_port_dump_region holds the kernel's data at %#zx. "
			"The addresses must be virtual",
			(uintptr_t)&kt_dump_buffer);
	while (kt_threads_next(&walk)) {
		uintptr_t sp = *kt_reg(&walk.thread.regs, KT_ARCH_SP) - 1;
		uint8_t byte;

		if (walk.thread.known_regs >> KT_ARCH_SP & 1 && !regions_holding(sp) &&
		    !(walk.thread.known_regs >> KT_ARCH_MODE & 1 &&
		      kt_arch_is_user_mode(&walk.thread.regs)) &&
		    kt_port_read(&byte, sp, 1))
			return kt_verdict(
				KT_FAILED,
				"no region of kt_port_dump_region holds the stack of thread "
				"%u at %#zx, so a core would have no backtrace of it",
				walk.thread.tid, sp + 1);
	}
	return kt_verdict(KT_PASSED, "they hold the kernel's data and each thread's stack");
}

enum kt_verdict kt_check_dump_device(void)
{
	if (!kt_dump_buffer)
		return kt_verdict(KT_NOT_TRIED, "kt_panic_init was given no dump_buffer");
	kt_if_it_faults("kt_port_dump_write faulted. Look at whether the device is mapped");

	int error = kt_port_dump_write(BEYOND_THE_END, kt_dump_buffer, 0);

	switch (error) {
	case KT_EFULL:
		return kt_verdict(KT_PASSED, "it is there, and knows its end. Nothing was written");
	case 0:
		return kt_verdict(KT_NOT_TRIED,
				  "kt_port_dump_write accepts an empty write past the "
				  "device's end, and a real one could destroy a dump");
	case KT_ENODEV:
		return kt_verdict(KT_NOT_TRIED, "there is none. If there should be, look at the "
						"address that kt_port_dump_write uses");
	case KT_EPERM:
		return kt_verdict(KT_FAILED, "it is read-only, or holds other data. Give "
					     "kt_port_dump_write a blank or marked disk");
	case KT_EIO:
		return kt_verdict(KT_FAILED, "it does not answer kt_port_dump_write. With libkt's "
					     "driver, look at `memory` and `virtual_offset`");
	default:
		return kt_verdict(KT_FAILED,
				  "kt_port_dump_write returned %d, which is none of its "
				  "results",
				  error);
	}
}
