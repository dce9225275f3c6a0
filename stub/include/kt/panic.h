/* The panic path. The first CPU to panic stops the others, builds a panic record, prints it,
 * writes a core, and then waits for gdb if the stub is on, or else calls kt_port_halt. A step
 * that faults is abandoned, and the next one runs. */
#ifndef KT_PANIC_H
#define KT_PANIC_H

#include <kt/regs.h>

KT_BEGIN_DECLS

/* Bytes. A longer message is cut, and ends in "...". */
#define KT_PANIC_MESSAGE_MAX (KT_IS_SMALL ? 128 : 512)
#define KT_PANIC_PART_MAX 2048 /* bytes; a longer part is cut, and marked so */
#define KT_PANIC_MIN_RECORD_SIZE 2048
#define KT_PANIC_MIN_STACK_SIZE (512 * sizeof(void *))

enum kt_dump_flags {
	/* Only the threads' stacks, libkt's buffers and the pages that the port calls essential. */
	KT_DUMP_MINIMAL = 1 << 0,
	KT_DUMP_COMPRESSED = 1 << 1,
	/* If the dump device is absent or fails, print the core, compressed and armoured. */
	KT_DUMP_TO_CONSOLE = 1 << 2,
};

/* Name the members that you set: later versions add more, for which zero keeps today's behaviour.
 * Whatever a member points to must last for good. */
struct kt_panic_config {
	const char *release;    /* the kernel's name and version, for people */
	const char *image_path; /* where ktinspect may look for the ELF file */
	/* The section .note.gnu.build-id, from `ld --build-id`. ktinspect matches images by it. */
	const void *build_id_note;
	uint64_t load_offset; /* run-time address less link-time address */

	/* 6 KiB, and 1.5 KiB for each CPU, holds everything but the parts below. With
	 * less, the log's tail, then the parts, and then the last CPUs are left out.
	 * In RAM that a reset keeps, the record is there for the next boot. */
	void *record_buffer;
	size_t record_size;

	/* At least two of KT_DUMP_BLOCK; more means fewer, longer writes. NULL for no core.
	 * The small profile needs one, or none for a core on the console. */
	void *dump_buffer;
	size_t dump_size;

	/* If the kernel has per-CPU variables: where their symbols lie at run time, and for each
	 * CPU what to add to such an address to reach that CPU's copy. */
	uintptr_t percpu_start;
	size_t percpu_size;
	const uintptr_t *percpu_offsets;

	unsigned dump_flags; /* enum kt_dump_flags */

	/* Only for the small profile, which must have it: the stack that libkt and the port run on
	 * in a panic, and in every other stop from now on. */
	void *stack;
	size_t stack_size;
};

/* Copy the configuration. Until then a panic prints its message and backtraces, but no record.
 * Returns 0, or KT_EINVAL if a buffer is too small or the note is no build id. */
int kt_panic_init(const struct kt_panic_config *config);

/* In the small profile: end each record with the log's last lines, as the full profile always does.
 */
void kt_panic_keep_log(void);

/* The record that an earlier boot left in the record buffer. ktinspect reads it as a file.
 * Context: after kt_panic_init. The next panic or dump replaces it.
 *
 * Copy up to `size` bytes of it, and return its whole length, or 0 if there is none. */
size_t kt_panic_fetch(void *buffer, size_t size);
/* Print it on the console, armoured. */
void kt_panic_print_kept(void);
void kt_panic_clear(void);

/* Context: any, including NMI and another panic. */
KT_NORETURN void kt_panic(const char *format, ...) KT_PRINTF(1, 2);
KT_NORETURN void kt_vpanic(const char *format, va_list args) KT_PRINTF(1, 0);

/* Panic over a trap. The record, the core and gdb show `regs`, and not the trap handler. */
KT_NORETURN void kt_panic_trap(const struct kt_regs *regs, const char *format, ...) KT_PRINTF(2, 3);

/* Something of a subsystem's own for the record, which `ktinspect panic` shows by name. */
struct kt_panic_part {
	const char *name; /* the first 32 bytes are kept */
	const void *data; /* read with kt_port_read when the panic happens */
	size_t size;
	/* Optional. It runs just before that, with the world stopped, and may fill in the data or
	 * change `data` and `size`. It must not sleep, lock or wait. If it faults or panics it is
	 * abandoned, and the part is marked. */
	void (*hook)(struct kt_panic_part *part);

	struct kt_panic_part *next; /* libkt's own */
};

/* Add a part to every panic from now on, or take it away.
 * Context: a thread that may wait.
 * Returns 0; KT_EINVAL if it has no name; KT_EEXIST; KT_EFULL after 256; or KT_ENOENT. */
int kt_panic_register(struct kt_panic_part *part);
int kt_panic_unregister(struct kt_panic_part *part);

/* Panic, with a part that is not registered. */
KT_NORETURN void kt_panic_with(struct kt_panic_part *part, const char *format, ...) KT_PRINTF(2, 3);

KT_END_DECLS

#endif
