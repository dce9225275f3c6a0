/* The adapter for Linux. It asks types for members by name, and never tests a version. */
#ifndef KTI_LINUX_H
#define KTI_LINUX_H

#include "inspect/debug/list.h"
#include "inspect/kernel/adapter.h"
#include "inspect/source/x86_paging.h"

struct kti_linux {
	struct kti_target target;
	const struct kti_core *core;
	struct kti_segments physical;
	struct kti_x86_paging paging;
	struct kti_span orc_addresses; /* the kernel's own ORC tables, if it has any */
	uint64_t orc_entries;
	bool knows_frame_types;
};

static inline struct kti_linux *kti_linux_of(struct kti_program *program)
{
	return KTI_CONTAINER(program, struct kti_linux, target.program);
}

/* Fails, saying what to do, unless there is a vmlinux with DWARF. Names are then looked for
 * first in the source file of `function`. */
KTI_CHECKED struct kti_error *kti_linux_prepare(struct kti_program *program, const char *function);

/* vmcoreinfo.c */

/* Its text, from the note or else from memory. Empty if there is none. */
struct kti_cursor kti_vmcoreinfo_find(const struct kti_core *core);
/* The value of a key, or NULL. */
const char *kti_vmcoreinfo_text(struct kti_cursor info, const char *key, struct kti_arena *arena);
bool kti_vmcoreinfo_number(struct kti_cursor info, const char *key, int base, uint64_t *value);

/* cpus.c */

typedef KTI_VECTOR(unsigned) kti_cpus;

KTI_CHECKED struct kti_error *kti_linux_cpus(struct kti_program *program, struct kti_arena *arena,
					     kti_cpus *cpus);
struct kti_error *kti_linux_percpu_offset(struct kti_program *program, unsigned cpu,
					  uint64_t *offset);
struct kti_error *kti_linux_crashed_cpu(struct kti_target *target, int *cpu);
/* False if the dump has none for that CPU. */
bool kti_linux_cpu_regs(struct kti_program *program, unsigned cpu, struct kti_regs *regs);

/* tasks.c */

struct kti_error *kti_linux_threads(struct kti_target *target, struct kti_arena *arena,
				    kti_threads *threads);
struct kti_error *kti_linux_running(struct kti_target *target, struct kti_arena *arena,
				    kti_threads *threads);
struct kti_error *kti_linux_stack(struct kti_target *target, const struct kti_thread *thread,
				  struct kti_arena *arena, struct kti_stack *stack);

/* printk.c */
struct kti_error *kti_linux_log(struct kti_target *target, struct kti_arena *arena,
				kti_lines *lines);

/* panic.c */
struct kti_error *kti_linux_panics(struct kti_target *target, struct kti_arena *arena,
				   kti_panics *panics);

/* modules.c */
struct kti_error *kti_linux_list_modules(struct kti_program *program);
struct kti_error *kti_linux_load_symbols(struct kti_program *program, struct kti_module *module);

/* x86_64.c: all that depends on the architecture */

KTI_CHECKED struct kti_error *kti_linux_map_memory(struct kti_linux *kernel,
						   struct kti_cursor info);
/* The registers with which a task that is off the CPUs will resume. */
KTI_CHECKED struct kti_error *kti_linux_switched_regs(struct kti_object task,
						      struct kti_regs *regs);
/* The registers in the struct pt_regs at that address; with `only_iret`, those that a trap pushes.
 */
KTI_CHECKED struct kti_error *kti_linux_trap_regs(struct kti_program *program, uint64_t address,
						  bool only_iret, struct kti_regs *regs);
bool kti_linux_is_user_mode(const struct kti_regs *regs);

/* orc.c */
struct kti_error *kti_linux_unwind(struct kti_unwinder *unwinder);

#endif
