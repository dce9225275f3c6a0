/* Commands for a stopped kernel. One table serves gdb's `monitor` and a prompt on the bare line. */
#ifndef KT_MONITOR_H
#define KT_MONITOR_H

#include <kt/base.h>

KT_BEGIN_DECLS

/* Name the members that you set. */
struct kt_command {
	const char *name;
	const char *usage; /* of its arguments; may be NULL */
	const char *summary;
	/* `args` is the rest of the line. It runs with the world stopped, so it must not sleep,
	 * lock or wait. If it faults or panics it is abandoned. */
	void (*run)(const char *args);

	struct kt_command *next; /* libkt's own */
};

/* Serve commands, of which there are at first help, threads and reboot. On a
 * terminal, Return opens the prompt while the kernel waits for gdb, and Return, ~, Ctrl-B at any
 * time. Context: boot. Nothing is served until the gdb stub is on too. */
void kt_monitor_enable(void);

/* Add a command, for good. Context: any but a stop. Returns 0, KT_EINVAL, or KT_EEXIST. */
int kt_monitor_add(struct kt_command *command);

/* These link their facilities, so add those that the kernel has. */
extern struct kt_command kt_command_log, kt_command_trace, kt_command_sysctl, kt_command_stackshot,
	kt_command_dump;

/* For a command's output, up to 400 bytes at a time. Returns false once the reader has had enough.
 */
bool kt_monitor_print(const char *format, ...) KT_PRINTF(1, 2);

KT_END_DECLS

#endif
