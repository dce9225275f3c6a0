/* The gdb stub. Whoever reaches its line controls the machine, so it starts turned off. */
#ifndef KT_GDB_H
#define KT_GDB_H

#include <kt/base.h>

KT_BEGIN_DECLS

/* Name the members that you set. It is copied. */
struct kt_gdb_config {
	/* For a kernel that was moved: its run-time address less its link-time address, and the
	 * run-time address of its lowest segment. Without the second, gdb moves only the sections
	 * .text, .data and .bss. */
	uint64_t load_offset, image_start;

	/* Set `line_is_reliable` only if the line has flow control and never loses or changes a
	 * byte, as an emulator's socket. The client may then skip acknowledgements, and the CPU
	 * that reads the line dozes. `line_is_noisy` overrules it. */
	bool line_is_noisy, line_is_reliable;
};

/* Turn the stub on, and return at once. From now on gdb can attach, and a panic waits for it.
 * `config` may be NULL.
 * Context: once, after the trap handlers call kt_trap. Further calls do nothing.
 * The small profile has only kt_gdb_enable_minimal and kt_gdb_break of this file. */
void kt_gdb_enable(const struct kt_gdb_config *config);

/* Call this instead to link only what gdb needs for threads, registers, memory, software
 * breakpoints and steps. It has no threads' names, watchpoints, conditions, load offset, or support
 * for lldb or ktinspect. */
void kt_gdb_enable_minimal(void);

/* Stop the world here until gdb attaches and resumes it. Does nothing while the stub is off.
 * Context: any in which the kernel can take a breakpoint trap. */
void kt_gdb_break(void);

/* For a console that shares the debugger's line: send all of its text through this. A client that
 * is attached shows it. With none, or with the stub off, it goes to kt_port_gdb_putc with CR before
 * each LF. Context: any. It waits only for the line. */
void kt_gdb_console_write(const char *text, size_t len);

/* For the same console: the next byte that was typed, or -1 at once if there is none. Read all of
 * its input through this. KT_TRAP_GDB_INPUT keeps up to 256 bytes that were not the debugger's. A
 * typed '+' or '$' may be a debugger's greeting, and is held back for a tenth of a second, so call
 * this from a timer or a loop, and not only on the line's interrupt. Context: any. */
int kt_gdb_console_read(void);

KT_END_DECLS

#endif
