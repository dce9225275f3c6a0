/* The adapter for Linux. It asks types for members by name, and never tests a version. */
#ifndef KTI_LINUX_H
#define KTI_LINUX_H

#include "inspect/base/map.h"
#include "inspect/debug/list.h"
#include "inspect/kernel/adapter.h"
#include "inspect/kernel/explorer.h"

struct kti_linux {
	struct kti_target target;
	const struct kti_core *core;
	const struct kti_linux_arch *arch;
	struct kti_cursor info; /* VMCOREINFO */
	uint64_t page_size;
	struct kti_paging paging;
	struct kti_map vmalloc_pages; /* the address of each, by its PFN */
	bool knows_vmalloc_pages;

	struct kti_search_options images;
	struct kti_image *named_image; /* from when it is found until it is loaded */
	const char *no_types_reason;
	bool has_lost_types; /* it had its own, and the dump is damaged there */
	struct kti_type_source types;
	struct kti_map symbol_types;

	struct kti_linux_unwinding *unwinding; /* NULL until it is needed */
	bool knows_frame_types;
};

/* All that depends on the architecture. */
struct kti_linux_arch {
	struct kti_error *(*map_memory)(struct kti_linux *kernel);
	/* The registers with which a task that is off the CPUs will resume. */
	struct kti_error *(*switched_regs)(struct kti_object task, struct kti_regs *regs);
	bool (*is_user_mode)(const struct kti_regs *regs);
	/* Whether a status register has bits that no CPU sets. */
	bool (*is_impossible)(const struct kti_regs *regs);
	struct kti_error *(*unwind)(struct kti_unwinder *unwinder);
};

extern const struct kti_linux_arch kti_linux_x86_64, kti_linux_arm64;

static inline struct kti_linux *kti_linux_of(struct kti_program *program)
{
	return KTI_CONTAINER(program, struct kti_linux, target.program);
}

/* load.c */

/* Set `named_image`, or else the reason why there is none. Fails only for a wrong one. */
KTI_CHECKED struct kti_error *kti_linux_find_image(struct kti_linux *kernel);
void kti_linux_load(struct kti_program *program);
/* Call this before asking for variables or types. It fails, saying what to do, unless there are
 * symbols and either BTF or DWARF. With only DWARF, names are then looked for first in the source
 * file of `function`. */
KTI_CHECKED struct kti_error *kti_linux_prepare(struct kti_program *program, const char *function);
/* From one symbol up to another. Empty if either is missing. */
struct kti_span kti_linux_span(struct kti_program *program, const char *first, const char *last);

/* For a variable that needs no type: its address, and the number of `size` bytes that is there. */
uint64_t kti_linux_address(struct kti_program *program, const char *name, struct kti_error **err);
uint64_t kti_linux_read(struct kti_program *program, const char *name, size_t size,
			struct kti_error **err);

/* wiped.c. A dump can have zeros in place of a page, and nothing in its container shows that. */

/* Fail if the page is all zeros, which is impossible for the one that holds `what`. */
void kti_linux_check_page(struct kti_program *program, uint64_t address, const char *what,
			  struct kti_error **err);
/* The same for each page of a table that has no long run of zeros. */
void kti_linux_check_table(uint64_t address, struct kti_cursor bytes, const char *what,
			   struct kti_error **err);
/* As kti_read, for a member that always shares its page with something that is not 0. */
uint64_t kti_linux_read_intact(struct kti_object object, const char *path, struct kti_error **err);

/* kallsyms.c */
KTI_CHECKED struct kti_error *kti_linux_read_kallsyms(struct kti_program *program,
						      struct kti_symtab *found);

/* types.c, whose table says which variables have a type without DWARF */
KTI_CHECKED struct kti_error *kti_linux_read_btf(struct kti_program *program);

/* vmcoreinfo.c */

/* Set up the page tables of a kernel that has its `core` and `info`. */
KTI_CHECKED struct kti_error *kti_linux_map_memory(struct kti_linux *kernel);
/* The values of SYMBOL(name) and of KIND(name), with errors as in object.h. */
uint64_t kti_vmcoreinfo_symbol(struct kti_cursor info, const char *name, struct kti_error **err);
uint64_t kti_vmcoreinfo_layout(struct kti_cursor info, const char *kind, const char *name,
			       struct kti_error **err);
/* The value of a key, or NULL. */
const char *kti_vmcoreinfo_text(struct kti_cursor info, const char *key, struct kti_arena *arena);
bool kti_vmcoreinfo_number(struct kti_cursor info, const char *key, int base, uint64_t *value);

/* cpus.c */

KTI_CHECKED struct kti_error *kti_linux_cpus(struct kti_program *program, struct kti_arena *arena,
					     kti_cpus *cpus);
struct kti_error *kti_linux_percpu_offset(struct kti_program *program, unsigned cpu,
					  uint64_t *offset);
/* Whether it had been taken offline, or never started. A CPU that a panic stopped is not. */
bool kti_linux_is_offline(struct kti_program *program, unsigned cpu);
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

/* As kti_linux_prepare, for the types that unwinding needs. */
KTI_CHECKED struct kti_error *kti_linux_prepare_stacks(struct kti_program *program);

/* blocked.c. Say what kind of thing a thread that is blocked or spinning waits for, by its stack.
 */
KTI_CHECKED struct kti_error *kti_linux_name_wait(struct kti_target *target,
						  struct kti_thread *thread);

/* locks.c */
struct kti_error *kti_linux_waits(struct kti_target *target, kti_threads *threads);

/* account.c */
struct kti_error *kti_linux_usage(struct kti_target *target, enum kti_account_by by,
				  struct kti_arena *arena, kti_usages *usages);

/* clock.c, with errors as in object.h */

/* Ticks in a second. It is never 0. */
uint64_t kti_linux_hz(struct kti_program *program, struct kti_error **err);
/* The monotonic clock at the last tick, in nanoseconds. */
uint64_t kti_linux_now(struct kti_program *program, struct kti_error **err);

/* vitals.c */

struct kti_error *kti_linux_vitals(struct kti_target *target, const kti_threads *threads,
				   const kti_lines *lines, struct kti_arena *arena,
				   struct kti_vitals *vitals);
/* The letters for a mask of taints, or NULL after an error. */
const char *kti_linux_taint(struct kti_program *program, uint64_t mask, struct kti_arena *arena,
			    struct kti_error **err);

/* sysctl.c */

struct kti_error *kti_linux_sysctls(struct kti_target *target, const struct kti_sysctl_view *view,
				    struct kti_arena *arena, kti_sysctls *sysctls);
struct kti_object kti_linux_pid_namespace(struct kti_object task, struct kti_error **err);

/* ftrace/open.c */
struct kti_error *kti_linux_trace(struct kti_target *target, struct kti_arena *arena,
				  struct kti_trace *trace);

/* tracer.c */

kti_trace_fn kti_linux_module_trace;
/* NULL if it cannot be read. */
const char *kti_linux_boot_id(struct kti_program *program, struct kti_arena *arena);

/* printk.c */
struct kti_error *kti_linux_log(struct kti_target *target, struct kti_arena *arena,
				kti_lines *lines);

/* panic.c */
struct kti_error *kti_linux_panics(struct kti_target *target, struct kti_arena *arena,
				   kti_panics *panics);
void kti_linux_resolve_frames(struct kti_target *target, struct kti_panic *panic,
			      struct kti_arena *arena);

/* modules.c */
struct kti_error *kti_linux_list_modules(struct kti_program *program);
struct kti_error *kti_linux_load_symbols(struct kti_program *program, struct kti_module *module);
struct kti_image *kti_linux_find_module(struct kti_program *program, struct kti_module *module);

/* package.c. NULL if the distribution is not known. */
const char *kti_linux_package(struct kti_linux *kernel);
/* That of the first UTS namespace, or NULL. */
const char *kti_linux_hostname(struct kti_linux *kernel);

/* unwind.c */

struct kti_error *kti_linux_unwind(struct kti_unwinder *unwinder);
struct kti_error *kti_linux_recover(struct kti_unwinder *unwinder);
void kti_linux_close_unwinding(struct kti_linux *kernel);

/* generated.c */
const struct kti_symbol *kti_linux_generated_code(struct kti_program *program, uint64_t address);

#endif
